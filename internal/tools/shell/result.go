package shell

import (
	"encoding/json"
	"strings"

	"chela/internal/core/llm"
)

// ParseResult takes a result of exec apart. The code is -1 if the command did not run to its end. If the output was
// cut, file holds all of it.
func ParseResult(result llm.Message) (output string, code int, file string) {
	var d details
	if json.Unmarshal(result.Details, &d) != nil || d.ExitCode == nil {
		return result.Text(), -1, ""
	}
	output = result.Text()
	if end := strings.LastIndex(output, "\n[exit code "); end >= 0 {
		output = output[:end]
	}
	return output, *d.ExitCode, d.OutputFile
}
