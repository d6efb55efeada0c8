package gateway

import (
	"cmp"
	"encoding/json"

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/core/event"
	"chela/internal/core/work"
)

// This file serves the operations of package api. A few have their own handlers, which stream events or move data in
// parts.

const maxImportBytes = 1 << 30

// runTurn runs a turn and streams its events to the client. A repeated request with the same input waits for the
// outcome of the first.
func runTurn(r *request, in work.Input) (any, error) {
	if in.ID == "" {
		return nil, r.missing("id")
	}
	from := r.conn.sender()
	from.Channel, from.ID = cmp.Or(in.From.Channel, "cli"), in.From.ID
	in.From, in.CanAsk = from, in.CanAsk && from.MayApprove
	return r.app.Turns.Run(r.ctx, api.TurnRequest{Input: in, OnEvent: func(e event.Event) {
		r.conn.emit("chela.event", encode(protocol.TurnEvent{Request: r.ID, Event: e}))
	}})
}

// setUpMemory installs an embedding model, and tells the web app how far that has come.
func setUpMemory(r *request, q api.MemorySetup) (any, error) {
	if isWebApp(r.conn) {
		told := int64(-1)
		q.Downloading = func(have, total int64) {
			if percent := 100 * have / total; percent != told {
				told = percent
				r.conn.emit("chela.memory.progress", encode(object{"percent": percent}))
			}
		}
	}
	return r.app.Memory.SetUp(r.ctx, q)
}

func readEntries(r *request, p api.EntriesRequest) (any, error) {
	page, size := protocol.EntriesPage[json.RawMessage]{Entries: []json.RawMessage{}}, 0
	for from := max(p.From, 1); ; from += entriesPerRead {
		entries, err := r.app.Sessions.Entries(r.ctx, api.EntriesRequest{SessionID: p.SessionID, From: from, To: min(p.To, from+entriesPerRead)})
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if size > pageBytes {
				page.Next = e.Seq
				return page, nil
			}
			data := encode(e)
			page.Entries, size = append(page.Entries, data), size+len(data)
		}
		if len(entries) < entriesPerRead {
			return page, nil
		}
	}
}

func importPart(r *request, part protocol.ImportPart) (any, error) {
	data := r.conn.importData
	r.conn.importData = nil
	if len(data)+len(part.Data) > maxImportBytes {
		return nil, badRequest("the conversation is larger than the limit of 1 GiB")
	}
	if data = append(data, part.Data...); !part.Last {
		r.conn.importData = data
		return object{"bytes": len(data)}, nil
	}
	var whole api.ImportRequest
	if err := json.Unmarshal(data, &whole); err != nil {
		return nil, badRequest("the parts do not add up to a conversation: %v", err)
	}
	return r.app.Sessions.Import(r.serverCtx, whole)
}

// serveOperation returns the method that serves an operation.
func serveOperation(op api.Handler) method {
	return method{op.Needs, concurrent, func(r *request) (result any, err error) {
		ctx := r.ctx
		if op.Detached {
			ctx = r.serverCtx
		}
		err = r.ops.Call(ctx, op.Name, api.Decoder(r.decode), &result)
		return result, err
	}}
}
