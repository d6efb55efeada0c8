package migrate

import "testing"

func TestTheSingleAgentOfEarlyReleasesComesOver(t *testing.T) {
	r := newRig(t, `{agent: {model: "ollama/small", userTimezone: "Asia/Tokyo"}}`)
	r.has(r.move(), "!chela lacks")
	r.equal("the model", r.config().Agents.Defaults.Model.Primary, "ollama/small")

	r = newRig(t, `{agent: {model: "ollama/old"}, agents: {defaults: {model: "ollama/new"}}}`)
	r.move()
	r.equal("the model", r.config().Agents.Defaults.Model.Primary, "ollama/new")
}

func TestAVariablesNameIsNeverTakenForTheKey(t *testing.T) {
	for written, want := range map[string]string{
		"$WORK_KEY": "private-work-key", "secretref-env:WORK_KEY": "private-work-key", "__env__:WORK_KEY": "private-work-key",
		"WORK_KEY": "private-work-key", "$UNSET_KEY": "", "ABC123": "ABC123", "$ecret": "$ecret",
	} {
		r := newRig(t, `{models: {providers: {p: {baseUrl: "http://127.0.0.1:1", apiKey: "`+written+`"}}},
			channels: {telegram: {botToken: "$BOT"}}, messages: {responsePrefix: "$BOT"}}`)
		r.theirs(".env", "WORK_KEY=private-work-key\nBOT=private-bot-token\n")
		r.has(r.move(), "!private-")
		cfg := r.config()
		r.equal(written, cfg.Models.Providers["p"].APIKey, want)
		r.equal("the token and the prefix", []string{cfg.ChannelKeys("telegram").Credentials["botToken"], cfg.Messages.ResponsePrefix}, "[private-bot-token $BOT]")
		r.has(r.read("chela.json"), "!private-")
	}
}

func TestAModelOrAChannelInTheWrongPlaceIsNamed(t *testing.T) {
	r := newRig(t, `{model: {provider: "ollama", name: "small"},
		plugins: {entries: {telegram: {config: {botToken: "bot-token-123456"}}, unused: {enabled: false}, used: {enabled: true}}}}`)
	report := r.move()
	r.has(report.WillNotWork, "the model small", "the channel telegram")
	r.has(report, "You had used", "!unused")
}
