package schedule

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"chela/internal/app"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/tools/cron"
)

// withGuest has 7 as the owner and 8 as a guest.
const withGuest = `commands: {ownerAllowFrom: [7]}, channels: {telegram: {botToken: "1:not-a-real-token", allowFrom: [7, 8]}},`

func (w *testEnv) lastInput() work.Input {
	w.Helper()
	record, err := w.DB.LastRunRecord(w.Context(), "")
	w.Must(err)
	return record.Input
}

func TestAJobThatOthersMayReadIsPublicAndLeavesTheOwnersSessions(t *testing.T) {
	chat := func(id string) work.Route { return work.Route{Channel: "telegram", Account: "default", To: id} }
	owner, guest := work.Sender{Channel: "telegram", ID: "7", Owner: true}, work.Sender{Channel: "telegram", ID: "8"}
	for name, c := range map[string]struct {
		fields  string
		by      *cron.Creator
		public  bool
		session string // "" for an isolated one
	}{
		"to the owner":            {`"sessionTarget": "main"`, nil, false, ""},
		"to the last chat":        {`"sessionTarget": "main", "delivery": {"channel": "last"}`, nil, false, ""},
		"to the owner by id":      {`"sessionTarget": "main", "delivery": {"to": "telegram:user:7"}`, nil, false, ""},
		"to nobody":               {`"sessionTarget": "session:notes", "delivery": {"mode": "none"}`, nil, false, "notes"},
		"to the owner's webhook":  {`"delivery": {"mode": "webhook", "to": "http://127.0.0.1:1/"}`, nil, false, ""},
		"in the owner's own chat": {`"sessionTarget": "session:telegram:direct:7"`, nil, false, "telegram:direct:7"},
		"to a guest":              {`"delivery": {"to": "8"}`, nil, true, ""},
		"to a guest from main":    {`"sessionTarget": "main", "delivery": {"to": "8"}`, nil, true, ""},
		"to a group":              {`"sessionTarget": "session:notes", "delivery": {"to": "-100:topic:7"}`, nil, true, ""},
		"in a guest's session":    {`"sessionTarget": "session:telegram:direct:8"`, nil, true, "telegram:direct:8"},
		"in a group's session":    {`"sessionTarget": "session:telegram:group:-100"`, nil, true, "telegram:group:-100"},
		"made by the owner":       {`"sessionTarget": "current"`, &cron.Creator{From: owner, Chat: chat("7")}, false, ""},
		"asked for a guest":       {`"sessionTarget": "current", "delivery": {"to": "8"}`, &cron.Creator{From: owner, Chat: chat("7")}, true, ""},
		"to a model's webhook":    {`"delivery": {"mode": "webhook", "to": "http://127.0.0.1:1/"}`, &cron.Creator{From: owner, Chat: chat("7")}, true, ""},
		"made by a guest in main": {`"sessionTarget": "current"`, &cron.Creator{From: guest, Chat: chat("8")}, true, ""},
	} {
		t.Run(name, func(t *testing.T) {
			withScheduler(t, "", says("done"), func(w *testEnv) {
				w.App.Reconfigure(w.Config(withGuest))
				var fields cron.Fields
				w.Must(json.Unmarshal([]byte(`{"schedule": {"at": "1s"}, "payload": {"message": "tell"}, `+c.fields+`}`), &fields))
				_, err := w.App.Jobs.AddAs(w.Context(), "job", fields, c.by)
				w.Must(err)
				w.after(2*time.Second, 1)
				in := w.lastInput()
				if session := work.NameOf(in.SessionKey); in.Options.Public != c.public || session != c.session && (c.session != "" || session != in.ID) {
					w.Errorf("public is %v, in the session %s", in.Options.Public, session)
				}
			})
		})
	}
}

func TestAHeartbeatAndAWakeForAGroupArePublic(t *testing.T) {
	withScheduler(t, "", says("The safe is open."), func(w *testEnv) {
		w.App.Reconfigure(w.Config(withGuest))
		w.Write("HEARTBEAT.md", "- look around")
		w.Say("my secret")
		w.after(31*time.Minute, 2)
		w.App.Reconfigure(w.Config(withGuest + `agents: {defaults: {heartbeat: {target: "telegram", to: "-100"}}}`))
		if w.after(30*time.Minute, 3); strings.Contains(w.asked[2], "The safe") {
			w.Errorf("a private alert was repeated to it: %q", w.asked[2])
		}
		var beat heartbeatState
		if w.Must(w.DB.Heartbeat(w.Context(), "main", &beat)); !beat.input("", w.App.Config().Agents.Defaults.Heartbeat, "").Options.Public {
			w.Error("the heartbeat was private")
		}

		w.Write("HEARTBEAT.md", "")
		w.Must(w.App.Turns.Wake(w.Context(), app.Wake{ID: "now", Text: "the door opened"}))
		w.after(time.Second, 4)
		if in := w.lastInput(); !in.Options.Public || in.SessionKey == apptest.Main || in.Route.To != "-100" || w.messages != 1 {
			w.Errorf("the wake was %+v, with %d messages", in, w.messages)
		}
		w.Must(w.App.Turns.Wake(w.Context(), app.Wake{ID: "later", Text: "the door closed", Later: true}))
		w.after(30*time.Minute, 5)
		if in := w.lastInput(); in.Options.Public || in.SessionKey != apptest.Main || in.Route.To != "7" {
			w.Errorf("the event that waited in the main session became %+v", in)
		}
	})
}

func TestAFailureAlertTellsOnlyTheOwnerWhy(t *testing.T) {
	for to, told := range map[string]bool{"7": true, "8": false, "-100": false} {
		withScheduler(t, "", func(llm.Message) (llm.Message, error) {
			return llm.Message{}, &llm.Error{Kind: llm.Invalid, Message: "account 1234 is closed"}
		}, func(w *testEnv) {
			w.App.Reconfigure(w.Config(withGuest + `cron: {retry: {maxAttempts: 0}, failureAlert: {to: "` + to + `"}}`))
			w.add(`{"schedule": {"at": "1s"}, "payload": {"message": "see the doctor"}}`)
			w.after(time.Minute, 1)
			if text := w.outbox(1)[0].Message.Text; strings.Contains(text, "1234") != told || strings.Contains(text, "doctor") != told {
				w.Errorf("%s was told %q", to, text)
			}
		})
	}
}

func TestAGuestsJobStopsWithItsChatAccount(t *testing.T) {
	withScheduler(t, "", says("done"), func(w *testEnv) {
		w.App.Reconfigure(w.Config(withGuest))
		_, err := w.App.Jobs.AddAs(w.Context(), "job", cron.Fields{"schedule": cron.Fields{"everyMs": 60000}, "payload": cron.Fields{"message": "tell"}},
			&cron.Creator{From: work.Sender{Channel: "telegram", ID: "8"}})
		w.Must(err)
		w.after(90*time.Second, 1)
		w.App.Reconfigure(w.Config(""))
		w.after(time.Hour, 1)
	})
}

func TestAJobStopsWhenItsCreatorsNameIsNoLongerListed(t *testing.T) {
	withScheduler(t, "", says("done"), func(w *testEnv) {
		allow := func(names string) {
			w.App.Reconfigure(w.Config(`channels: {telegram: {botToken: "1:not-a-real-token", allowFrom: [7, ` + names + `]}}`))
		}
		allow(`"@bob", "@eve"`)
		_, err := w.App.Jobs.AddAs(w.Context(), "job", cron.Fields{"schedule": cron.Fields{"everyMs": 60000}, "payload": cron.Fields{"message": "tell"}},
			&cron.Creator{From: work.Sender{Channel: "telegram", ID: "8"}, Profile: &work.Profile{Username: "eve"}})
		w.Must(err)
		w.after(90*time.Second, 1)
		allow(`"@bob"`)
		w.after(time.Hour, 1)
	})
}
