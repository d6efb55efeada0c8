package api

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"chela/internal/core/document"
	"chela/internal/core/llm"
)

// The operations on the workspace's files, and on files that are on their way to it or to a message.
var (
	ListFiles    = Op[FolderQuery, Folder]{Name: "chela.files.list", Needs: Admin}
	PreviewFile  = Op[FileQuery, FilePreview]{Name: "chela.files.preview", Needs: Admin}
	ListWritten  = Op[TurnQuery, []File]{Name: "chela.files.written", Needs: Admin}
	UploadPart   = Op[Part, struct{}]{Name: "chela.upload.part", Needs: Admin}
	CancelUpload = Op[UploadID, struct{}]{Name: "chela.upload.cancel", Needs: Admin, Detached: true}
	SaveUpload   = Op[SaveRequest, File]{Name: "chela.upload.save", Needs: Admin, Detached: true}
)

// MaxUploadBytes is the size of the largest file that can be uploaded.
const MaxUploadBytes int64 = 2 << 30

// ErrUploadTooLarge refuses a file over MaxUploadBytes.
var ErrUploadTooLarge = fmt.Errorf("it is over the limit of %d GiB; copy it to the workspace by other means, such as scp", MaxUploadBytes>>30)

// FileQuery names a file of an agent's workspace. With a session it names the file as that session's tools do, which
// also reaches their temporary folder.
type FileQuery struct {
	AgentID    string `json:"agentId,omitempty"`
	SessionKey string `json:"sessionKey,omitempty"`
	SessionID  string `json:"sessionId,omitempty"`
	Path       string `json:"path"`
}

// TurnQuery names a turn in the record of changes to files.
type TurnQuery struct {
	SessionKey string `json:"sessionKey"`
	SessionID  string `json:"sessionId"`
	Turn       int64  `json:"turn"`
}

// File describes a file or a folder.
type File struct {
	Name     string    `json:"name"`
	Path     string    `json:"path"` // A FileQuery can name it by this.
	Folder   bool      `json:"folder,omitempty"`
	Bytes    int64     `json:"bytes"`
	Modified time.Time `json:"modified,omitzero"`
	Problem  string    `json:"problem,omitempty"` // This says why it cannot be opened.
}

// FolderQuery asks for a page of a folder in an agent's workspace.
type FolderQuery struct {
	AgentID string `json:"agentId,omitempty"`
	Path    string `json:"path"`
	Filter  string `json:"filter,omitempty"` // Names must contain it. Letter case and accents are ignored.
	Page    int    `json:"page,omitempty"`   // The first is 0.
}

// Folder is a page of a folder's entries. Folders come first, and each kind is sorted by name.
type Folder struct {
	Files []File `json:"files"`
	Total int    `json:"total"`
	Page  int    `json:"page"`
	Pages int    `json:"pages"`
}

// FilePreview is the start of a file, as text.
type FilePreview struct {
	File
	Kind string `json:"kind"` // "text", "document", "picture" or "other". Only the first two have text.
	Text string `json:"text,omitempty"`
	Cut  bool   `json:"cut,omitempty"`
}

// UploadID names an upload. The client chooses it at random, of 16 to 64 letters and digits.
type UploadID struct {
	ID string `json:"id"`
}

// Part is a piece of a file. The parts go in order, and one that got no answer may be sent again.
type Part struct {
	UploadID
	Offset int64  `json:"offset"`
	Data   []byte `json:"data"`
	Last   bool   `json:"last,omitempty"`
}

// SaveRequest moves a finished upload to a folder of an agent's workspace.
type SaveRequest struct {
	UploadID
	AgentID string `json:"agentId,omitempty"`
	Folder  string `json:"folder"`
	Name    string `json:"name"`
}

// Upload sends content in parts, and returns the id by which a message or SaveUpload can take it.
func Upload(ctx context.Context, conn Conn, content io.Reader) (string, error) {
	const partBytes = 512 << 10
	part, buffer := Part{UploadID: UploadID{rand.Text()}}, make([]byte, partBytes)
	for ; !part.Last; part.Offset += partBytes {
		n, err := io.ReadFull(content, buffer)
		part.Data, part.Last = buffer[:n], errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err == nil || part.Last {
			_, err = UploadPart.Call(ctx, conn, part)
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			discardUpload(ctx, conn, part.ID)
			return "", err
		}
	}
	return part.ID, nil
}

// DiscardUploads removes the uploads of a message that will not be sent again. Those that it has delivered stay in the inbox.
func DiscardUploads(ctx context.Context, conn Conn, content []llm.Block) {
	for _, b := range content {
		if id, ok := document.UploadOf(b); ok {
			discardUpload(ctx, conn, id)
		}
	}
}

func discardUpload(ctx context.Context, conn Conn, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = CancelUpload.Call(ctx, conn, UploadID{id}) // If this fails, the upload is pruned later.
}
