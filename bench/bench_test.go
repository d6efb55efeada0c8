//go:build linux

package main

import (
	"bytes"
	"net/http"
	"strings"
	"testing"
	"time"

	"chela/internal/testkit/check"
)

func TestFiguresAreJudgedByTheirMedians(t *testing.T) {
	c := comparison{Chela: "a", OpenClaw: "b", Floor: floor{Ms: samples{0.4}, Ratio: 9, Target: 2}, Rows: []row{
		{Figure: "Time", Chela: samples{30, 2, 1}, OpenClaw: samples{1000, 3000}, Target: 1000},
		{Figure: "Rate", Chela: samples{199}, OpenClaw: samples{1}, Target: 200, moreIsBetter: true},
		{Figure: "Aside", Chela: samples{0.25}, OpenClaw: samples{1234567}},
	}}
	for i := range c.Rows {
		c.Rows[i].compareToTarget()
	}
	var printed strings.Builder
	c.print(&printed)
	for _, want := range []string{
		"| Time | 2 (1 to 30, n=3) | 2,000 (1,000 to 3,000, n=2) | 1,000 | 1,000, met |",
		"| Rate | 199 | 1 | 199 | 200, **missed** |",
		"| Aside | 0.250 | 1,234,567 | 4,938,268 | |",
	} {
		if !strings.Contains(printed.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &printed)
		}
	}
}

func TestStatOfAProcessWithAnOddName(t *testing.T) {
	got, ok := parseStat("42 (a) b (c) Z 7 42 42 0 -1 0 0 0 0 0 1 2 30 400 20 0 1")
	if want := (process{pid: 42, parent: 7, ended: true, cpu: 4330 * time.Millisecond}); !ok || got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOnlyTheReplyToTheLastMessagePasses(t *testing.T) {
	m, err := startModel()
	check.Must(t, err)
	defer m.close()
	var s installation
	first, checkFirst := s.message()
	second, checkSecond := s.message()
	ask := func(body string) ([]byte, error) {
		return exchange(t.Context(), http.DefaultClient, http.MethodPost, m.url+"/chat/completions", []byte(body), http.Header{})
	}
	stream, err := ask(first + " " + second)
	if reply := streamedText(stream); err != nil || checkSecond(reply) != nil || checkFirst(reply) == nil {
		t.Errorf("the reply is %q (%v)", reply, err)
	}
	if stream, err := ask("something else"); err == nil || bytes.Contains(stream, []byte(pong)) {
		t.Errorf("a request with no message got %q", stream)
	}
}
