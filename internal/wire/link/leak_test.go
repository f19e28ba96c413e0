package link

import (
	"testing"

	"example.com/yett/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunWithoutLeaks(m) }
