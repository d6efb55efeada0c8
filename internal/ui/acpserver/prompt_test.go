package acpserver

import (
	"bytes"
	"context"
	"encoding/base64"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"chela/internal/core/document"
	"chela/internal/core/llm"
	"chela/internal/testkit/check"
)

func widePicture(t *testing.T) string {
	t.Helper()
	var file bytes.Buffer
	check.Must(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, 9000, 90))))
	return base64.StdEncoding.EncodeToString(file.Bytes())
}

func blobBlock(uri, data string) sdk.ContentBlock {
	return sdk.ResourceBlock(sdk.EmbeddedResourceResource{BlobResourceContents: &sdk.BlobResourceContents{Uri: uri, Blob: data}})
}

func TestAnEditorsPicturesAreShrunk(t *testing.T) {
	wide := widePicture(t)
	content, err := contentOf(t.Context(), []sdk.ContentBlock{
		sdk.ImageBlock(wide, "image/jpeg"), sdk.TextBlock("look"), blobBlock("file:///a.png", wide), blobBlock("file:///a.zip", "UEsDBA=="),
	})
	if err != nil || len(content) != 3 {
		t.Fatalf("got %d blocks and %v", len(content), err)
	}
	check.Equal(t, content[0].Text, "look\nfile:///a.zip (not text, so its content is left out)", "the text")
	for _, b := range content[1:] {
		size, err := png.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(b.Data)))
		if err != nil || size.Width != 2000 || size.Height != 20 || b.MimeType != "image/png" {
			t.Errorf("got %s of %d x %d: %v", b.MimeType, size.Width, size.Height, err)
		}
	}
}

func TestAnEditorsDocumentIsPassedOn(t *testing.T) {
	content, err := contentOf(t.Context(), []sdk.ContentBlock{blobBlock("file:///my%20bill.pdf", "JVBERi0xLjc="), sdk.TextBlock("look")})
	check.Must(t, err)
	check.EqualText(t, content, []llm.Block{llm.Text("look"), document.Attach("my bill.pdf", []byte("%PDF-1.7"))})
}

func TestABadPictureIsNamed(t *testing.T) {
	good := sdk.ImageBlock(widePicture(t), "image/png")
	for want, prompt := range map[string][]sdk.ContentBlock{
		"image 1 cannot be used: its data is not base64": {sdk.ImageBlock("a picture!", "image/png")},
		"image 1 cannot be used: not a PNG":              {sdk.ImageBlock("UEsDBA==", "image/png")},
		"image 2 cannot be used: the image is damaged":   {good, sdk.ImageBlock(good.Image.Data[:100], "image/png")},
		"at most 100 images":                             slices.Repeat([]sdk.ContentBlock{good}, 101),
	} {
		_, err := contentOf(t.Context(), prompt)
		check.ErrorContains(t, err, want)
	}
}

func TestCancellingStopsAPromptAtItsPictures(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s := &server{sessions: map[sdk.SessionId]session{"a": {}}}
	response, err := s.Prompt(ctx, sdk.PromptRequest{SessionId: "a", Prompt: []sdk.ContentBlock{sdk.ImageBlock(widePicture(t), "image/png")}})
	if err != nil || response.StopReason != sdk.StopReasonCancelled {
		t.Errorf("got %q and %v", response.StopReason, err)
	}
}
