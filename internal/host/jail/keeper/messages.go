// Package keeper is the process that holds a sandbox's namespaces on Linux, and the messages that chela sends it.
//
// A Go program cannot enter a user namespace, because it has several threads. So chela starts itself again inside
// one, and asks that process, the keeper, for sockets and to start commands. This package imports little, so that the
// keeper takes over before the rest of chela is initialised.
package keeper

import "strconv"

// The names that these processes have in a list of processes, and by which they know their role.
const (
	// Name is the keeper of a session. It is outside the commands' process namespace, so they cannot see it.
	Name = "chela-keeper"
	// InitName is process 1 of that namespace. When it ends, the kernel ends all the others.
	InitName = "chela-init"
	// GuestName is the keeper of one command that bubblewrap confines. It runs beside that command.
	GuestName = "chela-guest"
	// EnterFlag is the first argument of the program that bubblewrap starts. The command follows it.
	EnterFlag = "--chela-enter-sandbox"
)

// The descriptors that chela hands to bubblewrap. The shell that starts bubblewrap uses the lower ones.
const (
	ProgramFD = 8 // chela's own program, whose path may be hidden inside
	ChannelFD = 9
)

// Op is what a keeper is asked to do.
type Op string

// The operations.
const (
	OpSetUp    Op = "set-up"   // prepare the namespaces
	OpSocket   Op = "socket"   // make a socket of Family and Type
	OpPorts    Op = "ports"    // list the TCP listeners, unless there are just Known sockets
	OpTerminal Op = "terminal" // open a pseudo-terminal
	OpStart    Op = "start"    // start Command, with the three descriptors sent
	OpBusy     Op = "busy"     // say whether a process of any command is left
)

// Request is a message to a keeper.
type Request struct {
	Op           Op
	Family, Type int
	Known        int
	Command      Command
}

// Reply answers a Request.
type Reply struct {
	Error     string
	PID       int
	Busy      bool
	Listeners []Listener
}

// Listener is a listening TCP socket.
type Listener struct {
	IP   []byte
	Port uint16
}

// Command is a program to start, and the files that it sees.
type Command struct {
	Args, Env []string
	Dir       string
	Mounts    []Mount // each comes after those that contain it
	Links     []Link
	// Terminal makes standard input the controlling terminal.
	Terminal bool
}

// Mount changes what a command finds at Path. A path under no Mount is the system's own, read-only.
type Mount struct {
	Path string
	// Source is the file or folder to show. If it is empty, what is at Path is hidden.
	Source   string
	Writable bool
}

// Link is a symbolic link to show inside a hidden folder.
type Link struct{ Path, Target string }

// EnterArgs returns what bubblewrap must run in place of a command.
func EnterArgs(command []string) []string {
	return append([]string{"/proc/self/fd/" + strconv.Itoa(ProgramFD), EnterFlag}, command...)
}
