package telegramtest

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/chat/channeltest"
	"chela/internal/core/work"
)

func (f *Fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	dir, method := path.Split(r.URL.Path)
	p, err := readParams(r)
	answer := Object{"ok": false, "error_code": 400}
	unlock := f.locked()
	switch refusals := f.refusals[method]; {
	case dir == "/file/bot"+f.Account().Credentials["botToken"]+"/documents/":
		data := f.files[method]
		unlock()
		_, _ = w.Write(data)
		return
	case dir != "/bot"+f.Account().Credentials["botToken"]+"/":
		answer["error_code"], answer["description"] = 401, "Unauthorized"
	case len(refusals) > 0:
		answer, f.refusals[method] = refusals[0], refusals[1:]
	case method == "getUpdates" && f.webhook:
		answer["error_code"], answer["description"] = 409, "Conflict: can't use getUpdates method while webhook is active"
	case err != nil:
		answer["description"] = "Bad Request: " + err.Error()
	default:
		f.calls[method] = append(f.calls[method], p)
		if result, err := f.call(r.Context(), method, p); err != nil {
			answer["description"] = "Bad Request: " + err.Error()
		} else {
			answer = Object{"ok": true, "result": result}
		}
	}
	unlock()
	w.WriteHeader(cmp.Or(atoi(answer["error_code"]), http.StatusOK))
	_ = json.NewEncoder(w).Encode(answer)
}

type upload struct {
	name string
	data []byte
}

func readParams(r *http.Request) (Object, error) {
	p := Object{}
	if err := r.ParseMultipartForm(math.MaxInt32); errors.Is(err, http.ErrNotMultipart) {
		d := json.NewDecoder(r.Body)
		d.UseNumber()
		err = d.Decode(&p)
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice the client leave
		return p, err
	} else if err != nil {
		return nil, err
	}
	for name := range r.MultipartForm.Value {
		p[name] = r.FormValue(name)
	}
	for name := range r.MultipartForm.File {
		file, header, _ := r.FormFile(name) // it is in memory, and so can be read
		data, _ := io.ReadAll(file)
		p[name] = upload{header.Filename, data}
	}
	return p, nil
}

func (f *Fake) call(ctx context.Context, method string, p Object) (any, error) {
	switch method {
	case "getMe":
		return f.me(), nil
	case "getUpdates":
		return f.poll(ctx, p)
	case "getFile":
		if len(f.files[fmt.Sprint(p["file_id"])]) > 20<<20 {
			return nil, errors.New("file is too big")
		}
		return Object{"file_path": fmt.Sprint("documents/", p["file_id"])}, nil
	case "deleteWebhook":
		f.webhook = false
	case "sendMessage", "sendPhoto", "sendVoice", "sendDocument":
		m, err := compose(p, strings.ToLower(strings.TrimPrefix(method, "send")))
		if err != nil {
			return nil, err
		}
		f.lastID++
		m.ID, f.screen = strconv.Itoa(f.lastID), append(f.screen, m)
		return Object{"message_id": f.lastID}, nil
	case "editMessageText", "deleteMessage":
		return true, f.change(p, method == "deleteMessage")
	case "setMyCommands":
		return true, checkMenu(p["commands"])
	case "sendChatAction", "answerCallbackQuery":
	default:
		return nil, errors.New("unknown method")
	}
	return true, nil
}

func checkMenu(commands any) error {
	var menu []struct{ Command, Description string }
	data, _ := json.Marshal(commands)
	if json.Unmarshal(data, &menu) != nil || len(menu) > 100 {
		return errors.New("BOT_COMMANDS_TOO_MUCH")
	}
	for _, c := range menu {
		if c.Command == "" || len(c.Command) > 32 || strings.Trim(c.Command, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
			return errors.New("BOT_COMMAND_INVALID")
		} else if c.Description == "" || channeltest.Units(c.Description) > 256 {
			return errors.New("BOT_COMMAND_DESCRIPTION_INVALID")
		}
	}
	return nil
}

func (f *Fake) poll(ctx context.Context, p Object) ([]Object, error) {
	if p["allowed_updates"] == nil {
		return nil, errors.New("allowed_updates would stay as another program left it")
	}
	seconds := atoi(p["timeout"])
	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
	defer cancel()
	for {
		batch := []Object{}
		for _, update := range f.history {
			id := atoi(update["update_id"])
			f.confirmed[id] = f.confirmed[id] || id < atoi(p["offset"])
			if !f.confirmed[id] && len(batch) < 100 {
				batch = append(batch, update)
			}
		}
		if len(batch) > 0 || ctx.Err() != nil {
			return batch, nil
		}
		changed := f.changed
		f.polls++
		f.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		f.mu.Lock()
		f.polls--
	}
}

func (f *Fake) change(p Object, remove bool) error {
	i := slices.IndexFunc(f.screen, func(m *shown) bool {
		return m.ID == fmt.Sprint(p["message_id"]) && m.route.To == fmt.Sprint(p["chat_id"])
	})
	switch {
	case i < 0 && remove:
		return errors.New("message to delete not found")
	case i < 0:
		return errors.New("message to edit not found")
	case remove:
		f.screen = slices.Delete(f.screen, i, i+1)
		return nil
	}
	m, err := compose(p, "message")
	if err != nil {
		return err
	} else if m.source == f.screen[i].source && slices.Equal(m.Buttons, f.screen[i].Buttons) {
		return errors.New("message is not modified")
	}
	m.ID, m.route, f.screen[i] = f.screen[i].ID, f.screen[i].route, m
	return nil
}

func compose(p Object, kind string) (m *shown, err error) {
	m = &shown{route: work.Route{To: fmt.Sprint(p["chat_id"]), Thread: fmt.Sprint(cmp.Or(p["message_thread_id"], ""))}}
	if id, _ := strconv.ParseInt(m.route.To, 10, 64); id <= 0 && id != Group {
		return nil, errors.New("chat not found")
	} else if m.route.Thread != "" && (id != Group || atoi(m.route.Thread) != Topic) {
		return nil, errors.New("message thread not found")
	}
	var keyboard struct {
		Rows [][]map[string]string `json:"inline_keyboard"`
	}
	data, _ := json.Marshal(p["reply_markup"])
	_ = json.Unmarshal(data, &keyboard) // none is fine
	for _, key := range slices.Concat(keyboard.Rows...) {
		if n := len(key["callback_data"]); n == 0 || n > 64 {
			return nil, errors.New("BUTTON_DATA_INVALID")
		}
		m.Buttons, m.commands = append(m.Buttons, key["text"]), append(m.commands, key["callback_data"])
	}
	if kind != "message" {
		file, _ := p[kind].(upload)
		m.Name, m.File = file.name, file.data
		if len(m.File) == 0 {
			return nil, errors.New("file must be non-empty")
		} else if len(m.File) > 50<<20 || kind == "photo" && len(m.File) > 10<<20 {
			return nil, errors.New("file is too big")
		}
		return m, nil
	}
	m.source, _ = p["text"].(string)
	previews, _ := p["link_preview_options"].(Object)
	m.FetchesLinks = previews["is_disabled"] != true
	m.Text = m.source
	if p["parse_mode"] == "HTML" {
		if m.Text, err = visible(m.source); err != nil {
			return nil, fmt.Errorf("can't parse entities: %w", err)
		}
	}
	m.Text = strings.TrimSpace(m.Text)
	if m.Text == "" {
		return nil, errors.New("message text is empty")
	} else if channeltest.Units(m.Text) > 4096 {
		return nil, errors.New("message is too long")
	}
	return m, nil
}

func visible(html string) (text string, err error) {
	for d := xml.NewDecoder(strings.NewReader(html)); ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return text, nil
		} else if err != nil {
			return "", err
		}
		switch token := token.(type) {
		case xml.CharData:
			text += string(token)
		case xml.StartElement:
			if !slices.Contains([]string{"b", "i", "s", "u", "a", "code", "pre", "blockquote"}, token.Name.Local) {
				return "", errors.New("unsupported start tag")
			}
		}
	}
}
