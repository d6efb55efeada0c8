// Command withmodel runs a command with a scripted model on a free port as its only provider. The
// model has a shell command run, and replies with what that printed.
//
//	go run ./scripts/withmodel chela agent -m hello
package main

import (
	"fmt"
	"os"
	"os/exec"

	"chela/internal/testkit/fakemodel"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: withmodel COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "withmodel:", err)
		os.Exit(1)
	}
}

func run(program string, args []string) error {
	model := fakemodel.Start()
	defer model.Close()
	model.Script(func(r fakemodel.Request) fakemodel.Reply {
		if results := r.Results(); len(results) > 0 { // OpenClaw puts a message of its own after a result
			return fakemodel.Reply{Text: "The answer is " + results[0]}
		}
		return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "exec", Args: `{"command": "echo $((6 * 7))"}`}}}
	})
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "OPENAI_API_KEY=sk-scripted-model", "OPENAI_BASE_URL="+model.URL+"/v1",
		"OLLAMA_HOST="+model.URL+"/none", "LLAMA_CPP_BASE_URL="+model.URL+"/none")
	if err := cmd.Run(); err != nil {
		return err
	}
	if faults := model.Violations(); len(faults) > 0 {
		return fmt.Errorf("the model refused requests: %q", faults)
	}
	return nil
}
