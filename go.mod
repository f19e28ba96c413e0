module example.com/yett

go 1.26.0
