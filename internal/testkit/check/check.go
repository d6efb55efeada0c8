// Package check has the assertions and small helpers that tests share. It imports nothing of chela's, so any test can use it.
package check

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
)

// Must ends the test if any of the errors is not nil.
func Must(t testing.TB, errs ...error) {
	if err := errors.Join(errs...); err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// Equal fails the test unless got and want are deeply equal. The optional label says what was compared,
// or which case of a table it is.
func Equal[T any](t testing.TB, got, want T, label ...any) {
	if !reflect.DeepEqual(got, want) {
		t.Helper()
		t.Errorf("%s\n got %.3000q\nwant %.3000q", prefix(label), fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// EqualText is like Equal, but compares the values as fmt.Sprint prints them, so their types may differ.
func EqualText(t testing.TB, got, want any, label ...any) {
	t.Helper()
	Equal(t, fmt.Sprint(got), fmt.Sprint(want), label...)
}

// Contains fails the test unless the value, as fmt.Sprint prints it, contains each of the parts.
func Contains(t testing.TB, value any, parts ...string) {
	t.Helper()
	text := fmt.Sprint(value)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %.3000q", part, text)
		}
	}
}

// Omits fails the test if text contains any of the parts.
func Omits(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in %.3000q", part, text)
		}
	}
}

// Matches is like Contains, except that a part which begins with "!" must be absent.
func Matches(t testing.TB, value any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if unwanted, negated := strings.CutPrefix(part, "!"); negated {
			Omits(t, fmt.Sprint(value), unwanted)
		} else {
			Contains(t, value, part)
		}
	}
}

// ErrorIs fails the test unless err is target or wraps it.
func ErrorIs(t testing.TB, err, target error, label ...any) {
	if !errors.Is(err, target) {
		t.Helper()
		t.Errorf("%sgot the error %v, want %v", prefix(label), err, target)
	}
}

// ErrorContains fails the test unless err is an error whose message contains part.
func ErrorContains(t testing.TB, err error, part string, label ...any) {
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Helper()
		t.Errorf("%sgot the error %v, want one with %q", prefix(label), err, part)
	}
}

func prefix(label []any) (text string) {
	for _, part := range label {
		text += fmt.Sprintf("%.300s: ", fmt.Sprintf("%+v", part))
	}
	return text
}

// Eventually waits until done returns true, and ends the test if that takes over 30 seconds.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// WriteFile writes a file that only its owner can read, and makes the folders above it.
func WriteFile(t testing.TB, path, text string) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
}

// ReadFile returns a file's content, and ends the test if the file cannot be read.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	Must(t, err)
	return string(data)
}

// ReadIfAny returns a file's content, or nothing if the file cannot be read.
func ReadIfAny(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// Serve starts an HTTP server on the loopback address, and closes it when the test ends.
func Serve(t testing.TB, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// Buffer collects output that a test reads while another goroutine writes it.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
