// Package speech turns voice notes into text and back, through OpenAI-compatible endpoints.
package speech

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/model/wire"
)

const (
	timeout          = time.Minute
	maxResponseBytes = 25 << 20
	// MaxSpokenChars is the most that the speech API takes at once.
	MaxSpokenChars = 4096
)

// Transcribe returns the words in a recording.
func Transcribe(ctx context.Context, client *http.Client, endpoint config.SpeechEndpoint, name string, audio []byte) (string, error) {
	// Servers detect the format from the extension, and accept only .ogg among Ogg's three extensions.
	if bytes.HasPrefix(audio, []byte("OggS")) {
		name = "voice.ogg"
	}
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", name)
	if err == nil {
		_, err = file.Write(audio)
	}
	if err = errors.Join(err, form.WriteField("model", cmp.Or(endpoint.Model, "whisper-1")), form.Close()); err != nil {
		return "", err
	}
	response, err := post(ctx, client, endpoint, "/audio/transcriptions", form.FormDataContentType(), &body)
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(gjson.GetBytes(response, "text").Str)
	if text == "" {
		return "", errors.New("no words were found in it")
	}
	return text, nil
}

// Speak returns text as Opus in an Ogg file, which is what chat apps play as a voice note.
func Speak(ctx context.Context, client *http.Client, settings config.Speech, text string) ([]byte, error) {
	body, err := json.Marshal(map[string]string{
		"model": cmp.Or(settings.Speak.Model, "tts-1"), "voice": settings.Voice, "input": text, "response_format": "opus",
	})
	if err != nil {
		return nil, err
	}
	return post(ctx, client, settings.Speak, "/audio/speech", "application/json", bytes.NewReader(body))
}

func post(ctx context.Context, client *http.Client, endpoint config.SpeechEndpoint, path, contentType string, body io.Reader) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(endpoint.BaseURL, "/")+path, body)
	if err != nil {
		return nil, errors.New("the speech endpoint's baseUrl is not an address")
	}
	req.Header.Set("Content-Type", contentType)
	if endpoint.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+endpoint.APIKey)
	}
	status, response, err := wire.Fetch(client, req, maxResponseBytes+1)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the speech endpoint cannot be reached: %w", err)
	case status != http.StatusOK:
		var sent secret.Set // a server may quote the key that it refuses
		sent.Add(endpoint.APIKey)
		return nil, fmt.Errorf("the speech endpoint answered HTTP %d: %s", status,
			texts.Line(sent.Mask(cmp.Or(gjson.GetBytes(response, "error.message").Str, string(response))), 200))
	case len(response) == 0 || len(response) > maxResponseBytes:
		return nil, errors.New("the speech endpoint's answer is empty, or larger than 25 MiB")
	}
	return response, nil
}
