package attempt_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"strings"
	"testing"

	"chela/internal/api"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func TestRequestsHoldOnlyThePicturesThatFit(t *testing.T) {
	// The scripted model counts base64 as text, so an ordinary window would be compacted.
	r := apptest.New(t, apptest.Setup{Window: 10_000_000, Config: `agents: {defaults: {model: {primary: "claude/a"}}}`})
	noise := image.NewGray(image.Rect(0, 0, 1200, 1200)) // just under 2 MiB as base64
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	var file bytes.Buffer
	r.Must(png.Encode(&file, noise))
	var reads []fakemodel.Call
	for i := range 11 {
		r.Write(fmt.Sprint(i, ".png"), file.String())
		reads = append(reads, fakemodel.Call{Name: "read", Args: fmt.Sprintf(`{"path":"%d.png"}`, i)})
	}
	r.Model.Play(fakemodel.Reply{Calls: reads[:10]}, fakemodel.Reply{Calls: reads[10:]}, fakemodel.Reply{Text: "seen"})
	r.Say("look at my photos")
	for i, want := range []int{0, 8, 4} {
		sent := string(r.Model.Requests()[i].Body)
		if got := strings.Count(sent, `"base64"`); got != want {
			t.Errorf("request %d holds %d pictures, want %d", i+1, got, want)
		}
		rebuilt, err := r.App.Reports.RequestBody(r.Context(), api.RunQuery{Request: i + 1})
		if r.Must(err); rebuilt != sent {
			t.Errorf("request %d had %d bytes, and is rebuilt as %d others", i+1, len(sent), len(rebuilt))
		}
	}
	check.Equal(t, breaks(r), "older pictures were left out to make room for newer ones")
	r.Restart()
	if r.Say("thanks"); breaks(r) != "" {
		t.Errorf("the next turn broke the prefix: %s", breaks(r))
	}
	extends(t, r.Model.Requests()[2:])
}
