// Yett lets AI agents act with credentials that they never see.
package main

import (
	"os"

	"example.com/yett/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
