//go:build !amd64

package facts

func emulated() bool { return false }
