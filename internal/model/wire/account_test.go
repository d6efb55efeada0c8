package wire

import (
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"chela/internal/core/llm"
)

func TestOnlyALimitThatWaitingCannotMeetIsFinal(t *testing.T) {
	for message, want := range map[string]llm.RejectedPart{
		"Quota exceeded for metric: requests, limit: 0":                          llm.NoQuota,
		"Quota exceeded for metric: requests, limit: 10, model: m":               "",
		"Quota exceeded, limit: 0.5":                                             "",
		"on tokens per min (TPM): Limit 30000, Requested 31000.":                 llm.PlanTooSmall,
		"on output tokens per minute (OTPM): Limit 1000, Requested 8192":         llm.PlanTooSmall,
		"on tokens per minute (TPM): Limit 8000, Used 7000, Requested 2000. Try": "",
	} {
		if got := Classify(429, nil, `{"error":{"message":"`+message+`"}}`); got.RejectedPart != want || got.NoRetry != (want != "") {
			t.Errorf("%q gave %#v", message, got)
		}
	}
}

func TestAPlansLimitIsNoFullWindowEvenWithoutItsCode(t *testing.T) {
	got := Classify(413, nil, `{"error":{"message":"Request too large on tokens per minute (TPM): Limit 8000, Requested 11351, please reduce your message size"}}`)
	if got.Kind != llm.RateLimit || got.RejectedPart != llm.PlanTooSmall || got.Allowance != 8000 {
		t.Errorf("got %#v", got)
	}
}

func TestAMacIsToldOfTheLocalNetworkPermission(t *testing.T) {
	for _, c := range []struct {
		goos, ip string
		errno    syscall.Errno
		want     bool
	}{
		{"darwin", "192.168.1.5", syscall.EHOSTUNREACH, true},
		{"darwin", "fe80::1", syscall.EHOSTUNREACH, true},
		{"darwin", "192.168.1.5", syscall.ECONNREFUSED, false},
		{"darwin", "203.0.113.5", syscall.EHOSTUNREACH, false},
		{"linux", "192.168.1.5", syscall.EHOSTUNREACH, false},
	} {
		err := &net.OpError{Op: "dial", Addr: &net.TCPAddr{IP: net.ParseIP(c.ip)}, Err: os.NewSyscallError("connect", c.errno)}
		if advice := connectAdvice(err, c.goos); strings.Contains(advice, "Local Network") != c.want {
			t.Errorf("%+v: %s", c, advice)
		}
	}
}
