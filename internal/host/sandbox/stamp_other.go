//go:build !unix

package sandbox

func stampOf(string) stamp { return stamp{} }
