package transcript

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"chela/internal/core/llm"
)

func photos(data string, n int) llm.Message {
	return llm.Message{Role: llm.User, Content: slices.Repeat([]llm.Block{{Type: llm.ImageBlock, MimeType: "image/png", Data: data}}, n)}
}

func pictureReply() llm.Message {
	return llm.Message{Role: llm.Assistant, Content: []llm.Block{llm.Text("seen")}}
}

// picturesOf spells a request: # for a picture, o for an older one, u for one that was never shown.
func picturesOf(log []llm.Message) (shape string, request []llm.Message) {
	var entries []Entry
	for _, m := range log {
		m.Timestamp = 1
		entries = append(entries, Of(m))
	}
	request = Messages(entries)
	for _, m := range request {
		for _, b := range m.Content {
			shape += map[string]string{"": "#", olderImage: "o", unshownImage: "u"}[b.Text]
		}
	}
	return shape, request
}

func TestTheNewestPicturesAreKept(t *testing.T) {
	data := strings.Repeat("A", maxPictureBytes/8)
	for want, log := range map[string][]llm.Message{
		"########":      {photos(data, 7), pictureReply(), photos(data, 1)},
		"ooooo####":     {photos(data, 8), pictureReply(), photos(data, 1)},
		"ooooo########": {photos(data, 8), pictureReply(), photos(data, 1), pictureReply(), photos(data, 4)},
		"uu########":    {photos(data, 10)},
		"ou########":    {photos(data, 1), pictureReply(), photos(data, 4), photos(data, 5), pictureReply(), llm.UserText("and?")},
	} {
		if got, _ := picturesOf(log); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if !log[0].Content[0].IsImage() {
			t.Errorf("%s: the log was changed", want)
		}
	}
}

func TestPicturesFitAndBreakThePrefixOnlyWhenCounted(t *testing.T) {
	random, data := rand.New(rand.NewPCG(1, 2)), strings.Repeat("A", 2<<20)
	var log, before []llm.Message
	breaks, total := 0, 0
	for range 200 {
		size, n := 1+random.IntN(len(data)), 1+random.IntN(2)
		log, total = append(log, photos(data[:size], n)), total+size*n
		_, now := picturesOf(log)
		held := 0
		for _, m := range now {
			for _, b := range m.Content {
				held += len(b.Data)
			}
		}
		same := reflect.DeepEqual(before, now[:len(before)]) || before == nil
		if held > maxPictureBytes || !now[len(now)-1].Content[0].IsImage() || same != (OlderPictures(now) == OlderPictures(before)) {
			t.Fatalf("request %d holds %d bytes; the same prefix: %v", len(log)/2+1, held, same)
		}
		if !same {
			breaks++
		}
		log, before = append(log, pictureReply()), now
	}
	if breaks == 0 || breaks > total/(maxPictureBytes/2) {
		t.Errorf("%d bytes of pictures broke the prefix %d times", total, breaks)
	}
}
