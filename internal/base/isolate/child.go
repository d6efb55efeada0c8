package isolate

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"
)

// Serve returns at once, unless Run started this process for this job; then it does the conversion and exits. Call
// it from an init function, so that it works in every program that links the job, including tests, and so that the
// child never reads a config.
func (j Job) Serve() {
	if n := len(os.Args); (n == 1 || n == 2) && os.Args[n-1] == j.Name {
		syscall.Exit(j.serve()) // os.Exit would wait a second under the race detector
	}
}

func (j Job) serve() (status int) {
	// These signals go to the whole process group, and the parent may want to finish its work first.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	in := bufio.NewReader(os.Stdin)
	var req request
	if line, err := in.ReadBytes('\n'); err != nil || json.Unmarshal(line, &req) != nil {
		return 1
	}
	input := make([]byte, req.Size)
	if _, err := io.ReadFull(in, input); err != nil {
		return 1
	}
	go func() {
		_, _ = in.ReadByte() // it returns when the parent is gone
		syscall.Exit(1)
	}()
	killAfterCPU(req.CPU + 2*time.Second)
	go enforce(req.Limits)
	output, err := j.convertConfined(req, input)
	if err != nil {
		output, status = []byte(err.Error()), exitFailed
	}
	if _, err := os.Stdout.Write(output); err != nil {
		return 1
	}
	return status
}

func (j Job) convertConfined(req request, input []byte) (output []byte, err error) {
	convert := func(input []byte) ([]byte, error) { return j.Convert(input, req.Args) }
	if j.Load != nil {
		if convert, err = j.Load(req.Folder, req.Args); err != nil {
			return nil, err
		}
	}
	if !j.Unconfined {
		confine()
	}
	return convert(input)
}

// enforce ends the process once it exceeds a limit. setrlimit is not used for memory, because it counts address space
// that Go only reserves, and macOS and Windows lack those limits.
func enforce(limits Limits) {
	debug.SetMemoryLimit(int64(limits.Memory / 8 * 7)) // so that garbage alone never passes the limit
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for range time.Tick(10 * time.Millisecond) {
		metrics.Read(samples)
		if samples[0].Value.Uint64()-samples[1].Value.Uint64() > limits.Memory || CPUTime() > limits.CPU {
			syscall.Exit(exitLimit)
		}
	}
}
