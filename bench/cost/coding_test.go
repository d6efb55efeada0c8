package cost

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/app"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/bill"
	"chela/internal/testkit/check"
)

func days(t *testing.T) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv("CHELA_TEST_DAYS"), "1"))
	check.Must(t, err)
	return n
}

func text(bytes int) string {
	const line = "some words that stand for a line of a source file or of a reply\n"
	return strings.Repeat(line, bytes/len(line)+1)
}

// coder is a model that works on files. It needs the text of a turn's files in the request, so it reads them or opens
// their stubs, and pays for that. Then it writes a change, reads a test log and replies.
type coder struct {
	bill     bill.Bill
	files    []string
	steps    []llm.Message
	reopened int
}

func (c *coder) answer(_ context.Context, req llm.Request) (llm.Message, error) {
	return c.bill.Charge(req, c.next(req)), nil
}

func (c *coder) next(req llm.Request) llm.Message {
	if len(req.Tools) == 0 {
		return apptest.Text(text(6000))
	} else if strings.Contains(req.Messages[len(req.Messages)-1].Text(), "NO_REPLY") {
		return apptest.Text("NO_REPLY")
	}
	for _, name := range c.files {
		if slices.ContainsFunc(req.Messages, func(m llm.Message) bool { return strings.Contains(m.Text(), "top of "+name) }) {
			continue
		}
		for i, m := range slices.Backward(req.Messages) {
			if calls := m.Calls(); len(calls) > 0 && calls[0].Name == "read" && strings.Contains(string(calls[0].Arguments), name) {
				c.reopened++
				return apptest.Call(transcript.OpenResultTool, regexp.MustCompile(`\{.*\}`).FindString(req.Messages[i+1].Text()))
			}
		}
		return apptest.Call("read", fmt.Sprintf(`{"path":%q}`, name))
	}
	step := c.steps[0]
	c.steps = c.steps[1:]
	return step
}

// codingDays replays two sittings a day, of 15 to 30 turns each, in one session. A sitting has eight files of 4 to 24 KB,
// of which a turn needs one to three. pause gives the time between two turns.
func codingDays(t *testing.T, settings string, pause func(*rand.Rand) time.Duration) (dollars float64) {
	synctest.Test(t, func(t *testing.T) {
		c, random := &coder{}, rand.New(rand.NewPCG(1, 2))
		config := fmt.Sprintf(`%s, agents: {defaults: {model: {primary: %q}, %s}}`, bill.Config, bill.Model, settings)
		r := apptest.New(t, apptest.Setup{Config: config, App: app.Options{Provider: apptest.Provider(c.answer)}})
		for sitting := range 2 * days(t) {
			name := func(i int) string { return fmt.Sprintf("s%d-f%d.txt", sitting, i) }
			for i := range 8 {
				r.Write(name(i), "top of "+name(i)+"\n"+text(4000+random.IntN(20000)))
			}
			for turn := range 15 + random.IntN(16) {
				c.files = nil
				for range 1 + random.IntN(3) {
					c.files = append(c.files, name(random.IntN(8)))
				}
				r.Write("test.log", text(200+random.IntN(6000)))
				c.steps = []llm.Message{
					apptest.Call("write", fmt.Sprintf(`{"path":"change-%d-%d.txt","content":%q}`, sitting, turn, text(200+random.IntN(2000)))),
					apptest.Call("read", `{"path":"test.log"}`), apptest.Text(text(200 + random.IntN(1000))),
				}
				if outcome := r.Say(text(30 + random.IntN(300))); outcome.Error != "" || len(c.steps) > 0 {
					t.Fatalf("the turn ended with %d steps left: %s", len(c.steps), outcome.Error)
				}
				time.Sleep(pause(random))
			}
			time.Sleep([]time.Duration{2 * time.Hour, 16 * time.Hour}[sitting%2])
		}
		dollars = c.bill.Dollars()
		t.Logf("$%.2f, %d stubs opened, with {%s}", dollars, c.reopened, settings)
	})
	return dollars
}

func TestCodingCostsNoMoreThanWithAWholeHistory(t *testing.T) {
	between := func(r *rand.Rand, least, most time.Duration) time.Duration {
		return least + time.Duration(r.Int64N(int64(most-least)))
	}
	// The share of turns that are followed by a pause of 5 to 40 minutes. The others are followed by 20 to 240 seconds.
	rhythms, inFull := []int{30}, os.Getenv("CHELA_TEST_DAYS") != ""
	if inFull {
		rhythms = []int{0, 10, 30}
	}
	for _, percent := range rhythms {
		t.Run(fmt.Sprint(percent, " percent long pauses"), func(t *testing.T) {
			pause := func(r *rand.Rand) time.Duration {
				if r.IntN(100) < percent {
					return between(r, 5*time.Minute, 40*time.Minute)
				}
				return between(r, 20*time.Second, 4*time.Minute)
			}
			unshrunk := codingDays(t, `contextPruning: {mode: "off"}, params: {cacheRetention: "short"}`, pause)
			if byDefault := codingDays(t, "", pause); byDefault > unshrunk {
				t.Errorf("the defaults cost $%.2f, and a whole history $%.2f", byDefault, unshrunk)
			}
			if inFull {
				codingDays(t, `params: {cacheRetention: "short"}`, pause)
				codingDays(t, `params: {cacheRetention: "long"}`, pause)
			}
		})
	}
}
