package grammar

import "golang.org/x/sys/unix"

const canInterpret = true

// forbidCompiling denies this process new executable memory, which is the only way to have
// the parser's library choose its interpreter. A kernel before 6.3 refuses, and it compiles.
func forbidCompiling() {
	_ = unix.Prctl(unix.PR_SET_MDWE, unix.PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0)
}
