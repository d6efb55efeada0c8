package acpserver

import (
	"io"
	"log/slog"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func TestAMessageOverTheLimitIsNamed(t *testing.T) {
	serve := func(input string) error {
		return Serve(t.Context(), strings.NewReader(input), io.Discard, Options{Log: slog.New(slog.DiscardHandler)})
	}
	if err := serve("\n"); err != nil {
		t.Errorf("hanging up gave %v", err)
	}
	check.ErrorContains(t, serve(strings.Repeat("a", maxMessage+1)), "limit of 10 MiB")
}
