package approval

import "testing"

func TestARequestHidesNothing(t *testing.T) {
	got := Request{Summary: "run", Command: "rm x\r\x1b[2Kls\u202e\n中文"}.Describe()
	if want := "Approval needed: run\n  | rm x\\r\\x1b[2Kls\\u202e\n  | 中文"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
