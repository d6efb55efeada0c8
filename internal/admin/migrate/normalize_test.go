package migrate

import (
	"testing"

	"chela/internal/testkit/check"
)

func TestTheSingleAgentOfEarlyReleasesComesOver(t *testing.T) {
	r := newRig(t, `{agent: {model: "ollama/small", userTimezone: "Asia/Tokyo"}}`)
	check.Matches(r, r.move(), "!chela lacks")
	check.EqualText(r, r.config().Agents.Defaults.Model.Primary, "ollama/small", "the model")

	r = newRig(t, `{agent: {model: "ollama/old"}, agents: {defaults: {model: "ollama/new"}}}`)
	r.move()
	check.EqualText(r, r.config().Agents.Defaults.Model.Primary, "ollama/new", "the model")
}

func TestAVariablesNameIsNeverTakenForTheKey(t *testing.T) {
	for written, want := range map[string]string{
		"$WORK_KEY": "private-work-key", "secretref-env:WORK_KEY": "private-work-key", "__env__:WORK_KEY": "private-work-key",
		"WORK_KEY": "private-work-key", "$UNSET_KEY": "", "ABC123": "ABC123", "$ecret": "$ecret",
	} {
		r := newRig(t, `{models: {providers: {p: {baseUrl: "http://127.0.0.1:1", apiKey: "`+written+`"}}},
			channels: {telegram: {botToken: "$BOT"}}, messages: {responsePrefix: "$BOT"}}`)
		r.theirs(".env", "WORK_KEY=private-work-key\nBOT=private-bot-token\n")
		check.Matches(r, r.move(), "!private-")
		cfg := r.config()
		check.EqualText(r, cfg.Models.Providers["p"].APIKey, want, written)
		check.EqualText(r, []string{cfg.ChannelKeys("telegram").Credentials["botToken"], cfg.Messages.ResponsePrefix}, "[private-bot-token $BOT]", "the token and the prefix")
		check.Matches(r, r.read("chela.json"), "!private-")
	}
}

func TestAModelOrAChannelInTheWrongPlaceIsNamed(t *testing.T) {
	r := newRig(t, `{model: {provider: "ollama", name: "small"},
		plugins: {entries: {telegram: {config: {botToken: "bot-token-123456"}}, unused: {enabled: false}, used: {enabled: true}}}}`)
	report := r.move()
	check.Matches(r, report.WillNotWork, "the model small", "the channel telegram")
	check.Matches(r, report, "You had used", "!unused")
}
