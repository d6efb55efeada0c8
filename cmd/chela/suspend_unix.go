//go:build unix

package main

import (
	"os"
	"os/signal"
	"sync"

	"golang.org/x/sys/unix"
)

// deferSuspension makes Ctrl-Z wait until the returned lock is free. A process that was suspended in the
// middle of a database write would block the writes of every other chela, the gateway's too.
func deferSuspension() sync.Locker {
	var writing sync.Mutex
	if session, _ := unix.Getsid(0); session == unix.Getpgrp() {
		return &writing // No shell could resume this process, so the system ignores Ctrl-Z.
	}
	suspend, resumed := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(suspend, unix.SIGTSTP)
	go func() {
		for range suspend {
			writing.Lock()
			signal.Notify(resumed, unix.SIGCONT)
			if unix.Kill(os.Getpid(), unix.SIGSTOP) == nil {
				<-resumed
			}
			signal.Stop(resumed)
			writing.Unlock()
		}
	}()
	return &writing
}
