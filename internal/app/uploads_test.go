package app_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"chela/internal/api"
	"chela/internal/core/document"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

// uploaded uploads a file that cannot go in a message, and returns its block.
func uploaded(r *apptest.Rig, id, content string) llm.Block {
	_, err := api.UploadPart.Call(r.Context(), api.AsOwner(r.App.Operations...), api.Part{UploadID: api.UploadID{ID: id}, Data: []byte("\x00" + content), Last: true})
	r.Must(err)
	return document.AttachUpload("data.bin", id)
}

func withFile(id string, file llm.Block) work.Input {
	in := apptest.Input("Look")
	in.ID, in.Message.Content = id, append(in.Message.Content, file)
	return in
}

// sendFile sends a message with a file, and returns the path that the model was told.
func sendFile(r *apptest.Rig, id string, file llm.Block) string {
	r.Wait(r.Send(withFile(id, file)))
	requests := r.Model.Requests()
	saved := regexp.MustCompile(`Saved as (inbox/[^]]+)`).FindAllStringSubmatch(requests[len(requests)-1].Said(), -1)
	return saved[len(saved)-1][1]
}

func filesIn(folder ...string) int {
	entries, _ := os.ReadDir(filepath.Join(folder...))
	return len(entries)
}

func TestAnAttachmentReplacesNoFileInTheInbox(t *testing.T) {
	r := start(t, "")
	file := document.Attach("data.bin", []byte("\x00original"))
	first := sendFile(r, "a", file)
	check.Equal(t, sendFile(r, "b", file), first, "the same file again")
	r.Write(first, "\x00improved")
	second := sendFile(r, "c", file)
	check.Equal(t, []string{r.Read(first), r.Read(second)}, []string{"\x00improved", "\x00original"})

	first = sendFile(r, "d", uploaded(r, "upload0000000001", "one"))
	second = sendFile(r, "e", uploaded(r, "upload0000000002", "two"))
	check.Equal(t, []string{r.Read(first), r.Read(second)}, []string{"\x00one", "\x00two"})
}

func TestAMessageIsKnownAgainAfterItsFileHasMoved(t *testing.T) {
	r := start(t, "")
	for id, file := range map[string]llm.Block{"a": uploaded(r, "upload0000000001", "one"), "b": document.Attach("data.bin", []byte{0})} {
		r.Must(os.Remove(filepath.Join(r.Workspace, sendFile(r, id, file))))
		receipt, err := r.App.Turns.Send(t.Context(), withFile(id, file))
		check.Equal(t, []any{receipt.Duplicate, err, filesIn(r.Workspace, "inbox")}, []any{true, nil, 0}, id)
	}
}

func TestTheUploadOfARefusedMessageGoesOnWaiting(t *testing.T) {
	r := start(t, "")
	file := uploaded(r, "upload0000000001", "one")
	inboxAndWaiting := func() []int {
		return []int{filesIn(r.Workspace, "inbox"), filesIn(r.App.Config().Paths.Cache(), "uploads")}
	}
	refuse := func(id string) {
		in := withFile(id, file)
		in.Options.Model = "nobody/nothing"
		_, err := r.App.Turns.Send(t.Context(), in)
		check.ErrorContains(t, err, "nobody")
	}
	refuse("a")
	check.Equal(t, inboxAndWaiting(), []int{0, 1})
	check.Equal(t, r.Read(sendFile(r, "b", file)), "\x00one")
	refuse("c")
	check.Equal(t, inboxAndWaiting(), []int{1, 0}, "once another message has it")
}
