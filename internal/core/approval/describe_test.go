package approval

import (
	"testing"

	"chela/internal/testkit/check"
)

func TestARequestHidesNothing(t *testing.T) {
	got := Request{Summary: "run", Command: "rm x\r\x1b[2Kls\u202e\n中文"}.Describe()
	check.Equal(t, got, "Approval needed: run\n  | rm x\\r\\x1b[2Kls\\u202e\n  | 中文")
}
