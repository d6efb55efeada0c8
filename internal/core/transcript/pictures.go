package transcript

import "chela/internal/core/llm"

// maxPictureBytes bounds the pictures of one request, as base64. With its text, a request then stays
// under 20 MB, the smallest limit among the large providers.
const maxPictureBytes = 16 << 20

const (
	olderImage   = "[An image was here. It was left out to make room for newer ones; open it again if you need it.]"
	unshownImage = "[This image is not shown, as one request cannot hold so many. Open it, or ask for it, with fewer others.]"
)

// limitPictures replaces the oldest pictures with a note, so that the rest fit in one request. It changes the
// messages' content in place, so that content must not be shared.
//
// Each earlier request ended just before an assistant message. The function repeats the choice that was made for each
// of them, so that later requests agree with earlier ones. Leaving out a picture that was already sent breaks the
// provider's cache, so when that is necessary it frees half of the budget at once.
func limitPictures(messages []llm.Message) []llm.Message {
	var kept []*llm.Block // oldest first
	size, sent, stale := 0, 0, 0
	dropOldest := func(note string) {
		size -= len(kept[0].Data)
		*kept[0], kept = llm.Text(note), kept[1:]
	}
	for i, m := range messages {
		for j := range m.Content {
			if m.Content[j].IsImage() {
				kept, size = append(kept, &m.Content[j]), size+len(m.Content[j].Data)
			}
		}
		if i+1 < len(messages) && messages[i+1].Role != llm.Assistant {
			continue
		}
		if size > maxPictureBytes {
			for ; sent > 0 && size > maxPictureBytes/2; sent-- {
				dropOldest(olderImage)
				stale = i + 1
			}
			for size > maxPictureBytes {
				dropOldest(unshownImage)
			}
		}
		sent = len(kept)
	}
	for i := range stale { // reasoning that was signed over the earlier prefix no longer fits it
		messages[i].Stale = true
	}
	return messages
}

// OlderPictures counts the pictures that a request leaves out although an earlier one held them.
// When the count grows, the prefix has changed.
func OlderPictures(messages []llm.Message) (n int) {
	for _, m := range messages {
		for _, b := range m.Content {
			if b.Text == olderImage {
				n++
			}
		}
	}
	return n
}
