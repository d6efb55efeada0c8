package gateway

import (
	"cmp"
	"encoding/json"

	"chela/internal/api/protocol"
	"chela/internal/app"
	"chela/internal/core/event"
	"chela/internal/core/work"
)

// The chela.* methods are app.Service, one for one, in chela's own JSON.

const maxImportBytes = 1 << 30

// nativeTurn may be sent again with the same input, and then waits for the first one's outcome.
func (s *Server) nativeTurn(r *request, in work.Input) (any, error) {
	if in.ID == "" {
		return nil, r.missing("id")
	}
	from := r.conn.sender()
	from.Channel, from.ID = cmp.Or(in.From.Channel, "cli"), in.From.ID
	in.From, in.CanAsk = from, in.CanAsk && from.MayApprove
	return s.app.Turn(r.ctx, in, func(e event.Event) {
		r.conn.emit("chela.event", encode(protocol.TurnEvent{Request: r.ID, Event: e}))
	})
}

func (s *Server) nativeStop(_ *request, p protocol.Stop) (any, error) {
	return s.app.Stop(s.life, p.SessionKey, p.InputID)
}

func (s *Server) nativeFind(r *request, p protocol.Find) (any, error) {
	return s.app.Find(r.ctx, p.Agent, p.Name)
}

func (s *Server) nativeEntries(r *request, p protocol.Entries) (any, error) {
	page, size := protocol.EntriesPage{Entries: []json.RawMessage{}}, 0
	for from := max(p.From, 1); ; from += entriesStep {
		entries, err := s.app.Entries(r.ctx, p.SessionID, from, min(p.To, from+entriesStep))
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
		if len(entries) < entriesStep {
			return page, nil
		}
	}
}

func (s *Server) nativeChange(_ *request, p protocol.Change) (any, error) {
	return s.change(p.SessionKey, p.Action)
}

func (s *Server) nativeImport(r *request, part protocol.ImportPart) (any, error) {
	data := r.conn.upload
	r.conn.upload = nil
	if len(data)+len(part.Data) > maxImportBytes {
		return nil, badRequest("the conversation is larger than the limit of 1 GiB")
	}
	if data = append(data, part.Data...); !part.Last {
		r.conn.upload = data
		return object{"bytes": len(data)}, nil
	}
	var whole app.Import
	if err := json.Unmarshal(data, &whole); err != nil {
		return nil, badRequest("the parts do not add up to a conversation: %v", err)
	}
	return s.app.Import(s.life, whole)
}

func (s *Server) nativeUsage(r *request, p protocol.Usage) (any, error) {
	return s.app.Usage(r.ctx, p.Days)
}

func (s *Server) nativeStatus(r *request) (any, error) { return s.app.Status(r.ctx) }
