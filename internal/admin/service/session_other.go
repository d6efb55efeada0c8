//go:build !unix

package service

import "syscall"

func newSessionAttr() *syscall.SysProcAttr { return nil }
