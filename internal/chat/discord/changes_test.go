package discord

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
)

func TestChangesAndRepliesToFilesAreUnderstood(t *testing.T) {
	for _, c := range []struct {
		event, fields string
		want          []string
	}{
		{"MESSAGE_UPDATE", `"id":"9","content":"new","edited_timestamp":"2026-01-01T00:00:00+00:00"`, []string{"edited 9 new"}},
		{"MESSAGE_UPDATE", `"id":"9","content":"a link","edited_timestamp":null,"embeds":[{"title":"its preview"}]`, nil},
		{"MESSAGE_UPDATE", `"id":"9","content":"own","edited_timestamp":"2026-01-01T00:00:00+00:00","author":{"id":"100"}`, nil},
		{"MESSAGE_DELETE", `"id":"9"`, []string{"deleted 9 "}},
		{"MESSAGE_DELETE_BULK", `"ids":["8","9"]`, []string{"deleted 8 ", "deleted 9 "}},
		{"MESSAGE_CREATE", `"id":"9","type":19,"content":"this?","referenced_message":{"attachments":[{"filename":"a.png"}]}`, []string{" 9 this? a.png"}},
		{"MESSAGE_CREATE", `"id":"9","poll":{"question":{"text":"When?"},"answers":[{"poll_media":{"text":"now"}}]}`, []string{" 9 [Poll] When?\n- now"}},
	} {
		onFakeClock(t, func(r rig) {
			r.connect()
			r.discord.Dispatch(c.event, json.RawMessage(`{"guild_id":"300","channel_id":"401","author":{"id":"200"},`+c.fields+"}"))
			var got []string
			for synctest.Wait(); len(r.Taken) > 0; {
				m := <-r.Taken
				line := fmt.Sprintf("%s %s %s", m.Change, m.Key, m.Text)
				for _, file := range m.QuotedFiles {
					line += " " + file.Name
				}
				got = append(got, line)
			}
			if !slices.Equal(got, c.want) {
				r.Errorf("%s %s: got %q, want %q", c.event, c.fields, got, c.want)
			}
		})
	}
}
