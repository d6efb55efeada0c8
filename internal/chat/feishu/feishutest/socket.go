package feishutest

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/encoding/protowire"

	"chela/internal/chat/channeltest"
	"chela/internal/chat/link/linktest"
)

const serviceID = 33554678

type event struct {
	ref, id  string
	payload  []byte
	answered bool
	response []byte
}

// wireFrame is a frame of the long connection.
type wireFrame struct {
	numbers map[protowire.Number]uint64 // the four required fields, of which 3 is the service and 4 is 1 for data
	headers map[string]string
	payload []byte
}

func (w wireFrame) encode() (data []byte) {
	text := func(data []byte, number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(data, number, protowire.BytesType), value)
	}
	for number := protowire.Number(1); number <= 4; number++ {
		data = protowire.AppendVarint(protowire.AppendTag(data, number, protowire.VarintType), w.numbers[number])
	}
	for key, value := range w.headers {
		data = text(data, 5, text(text(nil, 1, []byte(key)), 2, []byte(value)))
	}
	return text(data, 8, w.payload)
}

// decode reports false for a frame that is malformed or lacks a required field.
func decode(data []byte) (w wireFrame, ok bool) {
	w = wireFrame{numbers: map[protowire.Number]uint64{}, headers: map[string]string{}}
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return w, false
		}
		if kind == protowire.VarintType {
			w.numbers[number], _ = protowire.ConsumeVarint(data[1:])
		} else if value, _ := protowire.ConsumeBytes(data[1:]); number == 8 {
			w.payload = value
		} else if number == 5 {
			key, size := protowire.ConsumeString(value[1:])
			w.headers[key], _ = protowire.ConsumeString(value[size+2:])
		}
		data = data[size:]
	}
	return w, len(w.numbers) == 4 && w.numbers[3] == serviceID
}

func (f *Fake) publish(ref, kind string, body Object) {
	e := &event{ref: ref, id: f.newID("event")}
	e.payload, _ = json.Marshal(Object{"schema": "2.0", "header": Object{"event_id": e.id, "event_type": kind, "app_id": AppID}, "event": body})
	f.events = append(f.events, e)
	for peer, ready := range f.Peers {
		if ready {
			f.deliver(peer, e)
		}
	}
}

func (f *Fake) deliver(peer *linktest.Peer, e *event) {
	pieces := [][]byte{e.payload}
	if f.PieceSize > 0 {
		pieces = slices.Collect(slices.Chunk(e.payload, f.PieceSize))
	}
	for place, piece := range slices.Backward(pieces) {
		peer.Send(wireFrame{
			numbers: map[protowire.Number]uint64{1: 7, 2: 1 << 63, 3: serviceID, 4: 1}, payload: piece,
			headers: map[string]string{"type": "event", "message_id": e.id, "sum": strconv.Itoa(len(pieces)), "seq": strconv.Itoa(place)},
		}.encode())
	}
}

func (f *Fake) socket(w http.ResponseWriter, r *http.Request) {
	var valid bool
	f.Locked(func() {
		ticket := r.URL.Query().Get("ticket")
		valid, f.tickets[ticket] = f.tickets[ticket], false
	})
	if !valid {
		w.Header().Set("Handshake-Status", "514")
		return
	}
	f.Accept(w, r, nil, func(peer *linktest.Peer) {
		f.Locked(func() {
			f.Peers[peer] = true
			for _, e := range f.events {
				if !e.answered {
					f.deliver(peer, e)
				}
			}
		})
		for {
			kind, data, err := peer.Read(context.Background())
			if err != nil {
				return
			}
			frame, ok := decode(data)
			if !ok || kind != websocket.MessageBinary {
				f.t.Errorf("Feishu would refuse the frame %x", data)
				return
			}
			f.Locked(func() { f.receive(peer, frame) })
		}
	})
}

func (f *Fake) receive(peer *linktest.Peer, frame wireFrame) {
	if frame.numbers[4] == 0 && frame.headers["type"] == "ping" {
		if frame.headers["type"], frame.payload = "pong", []byte(`{"PingInterval":120}`); !f.Silent {
			peer.Send(frame.encode())
		}
		return
	}
	var answer struct {
		Code int
		Data []byte
	}
	i := slices.IndexFunc(f.events, func(e *event) bool { return e.id == frame.headers["message_id"] })
	if i < 0 || frame.numbers[1] != 7 || frame.numbers[2] != 1<<63 || json.Unmarshal(frame.payload, &answer) != nil {
		f.t.Errorf("%+v answers no event", frame)
		return
	}
	f.events[i].answered, f.events[i].response = answer.Code == http.StatusOK, answer.Data
}

func (f *Fake) eventOf(posted channeltest.Posted) *event {
	return f.events[slices.IndexFunc(f.events, func(e *event) bool { return e.ref == posted.Ref })]
}

// Redeliver implements channeltest.Fake. As Feishu may, it gives the event a new id.
func (f *Fake) Redeliver(posted channeltest.Posted) {
	f.Locked(func() { f.publish("", "im.message.receive_v1", f.find(posted.Ref).asEvent()) })
}

// Acknowledged implements channeltest.Fake.
func (f *Fake) Acknowledged(posted channeltest.Posted) (answered bool) {
	f.Locked(func() { answered = f.eventOf(posted).answered })
	return answered
}

// Response returns what a press was answered with.
func (f *Fake) Response(posted channeltest.Posted) (response string) {
	f.Locked(func() { response = string(f.eventOf(posted).response) })
	return response
}
