//go:build !linux

package grammar

const canInterpret = false

func forbidCompiling() {}
