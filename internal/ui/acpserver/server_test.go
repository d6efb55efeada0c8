package acpserver

import (
	"io"
	"log/slog"
	"strings"
	"testing"
)

func TestAMessageOverTheLimitIsNamed(t *testing.T) {
	serve := func(input string) error {
		return Serve(t.Context(), strings.NewReader(input), io.Discard, Options{Log: slog.New(slog.DiscardHandler)})
	}
	if err := serve("\n"); err != nil {
		t.Errorf("hanging up gave %v", err)
	}
	if err := serve(strings.Repeat("a", maxMessage+1)); err == nil || !strings.Contains(err.Error(), "limit of 10 MiB") {
		t.Errorf("got %v", err)
	}
}
