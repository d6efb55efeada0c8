package compact_test

import (
	"fmt"
	"strings"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// show sends text with a picture of one pixel.
func (s *server) show(text string) work.Outcome {
	const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
	in := apptest.Input(text)
	in.Message.Content = append(in.Message.Content, llm.Block{Type: llm.ImageBlock, MimeType: "image/png", Data: pixel})
	return s.Wait(s.Send(in))
}

// takeImages has the model refuse a request with more than so many.
func (s *server) takeImages(most int, complaint string) {
	s.set(func() {
		s.converse = func(req fakemodel.Request) reply {
			if images(req) > most {
				return reply{Status: 400, Error: complaint}
			}
			return reply{Text: "fine"}
		}
	})
}

func images(req fakemodel.Request) (n int) {
	for _, m := range req.Messages {
		n += m.Images
	}
	return n
}

func TestPastAProvidersCountOfImagesTheNewestAreKept(t *testing.T) {
	s := start(t, 128_000, "", "")
	s.takeImages(2, "Total number of images exceeds the maximum allowed of 2.")
	s.show("one")
	s.show("two")
	check.Contains(s, strings.Join(s.show("three").Notices, ""), "without the earlier ones")
	if sent := s.Model.LastRequest(); images(sent) != 1 || sent.Messages[len(sent.Messages)-1].Images != 1 {
		t.Errorf("%d images in %+v", images(sent), sent.Messages)
	}
	s.takeImages(0, "Total number of images exceeds the maximum allowed of 0.")
	s.say("and with none to spare?")
}

// work has the model read a large file at each of so many steps, and think about it.
func (s *server) work(steps int) {
	step := 0
	s.set(func() {
		s.converse = func(fakemodel.Request) reply {
			if step++; step > steps {
				return reply{Thinking: "that was all", Text: "done"}
			}
			s.Write(fmt.Sprint(step), fmt.Sprint(step, words(700)))
			return reply{Thinking: fmt.Sprint("on to ", step), Calls: []fakemodel.Call{{Name: "read", Args: fmt.Sprintf(`{"path":"%d"}`, step)}}}
		}
	})
}

func TestARejectedImageAlsoLeavesTheRequestThatASummaryCarries(t *testing.T) {
	s := start(t, 10_000, "", "")
	s.work(14)
	s.show("compare this with the files")
	if summary, _ := transcript.Live(s.Entries(apptest.Main)); summary == nil || images(s.Model.LastRequest()) != 1 {
		t.Fatalf("the summary %v does not carry the image", summary)
	}
	s.takeImages(0, "Could not process image")
	s.say("plain text")
}

func TestThinkingThatACompactionVoidsIsNotSentAgain(t *testing.T) {
	s := start(t, 10_000, `model: {primary: "claude/a"}, thinkingDefault: "low"`, "", fakemodel.BindThinking)
	s.work(14)
	if o := s.say("read the files"); o.Compactions == 0 {
		t.Fatal("nothing was compacted")
	}
	s.Restart()
	s.say("and now?")
	check.Contains(s, string(s.Model.LastRequest().Body), "that was all")
}
