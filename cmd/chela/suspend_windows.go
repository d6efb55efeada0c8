package main

import "sync"

// deferSuspension has nothing to do, because Windows has no Ctrl-Z.
func deferSuspension() sync.Locker { return nil }
