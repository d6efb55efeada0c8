package migrate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"chela/internal/base/atomicfile"
	"chela/internal/base/fspath"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/config/json5"
	"chela/internal/core/llm"
	"chela/internal/model/catalog"
	"chela/internal/model/credential"
)

// credentialImporter imports the variables of .env and the auth profiles.
type credentialImporter struct{ *migration }

// readVariables returns what OpenClaw's .env files set, and the stored secrets that its config refers to.
func (m credentialImporter) readVariables(theirs *node) config.Env {
	vars := config.Env{}
	for _, name := range []string{"gateway.systemd.env", ".env"} {
		data, err := m.from.read(name)
		file, notText := config.ReadDotenv(data)
		m.report.fail(name, cmp.Or(err, notText))
		maps.Copy(vars, file.Vars)
		m.app.Secrets.Add(file.Secrets...)
		for _, line := range file.Skipped {
			m.report.skip(fmt.Sprintf("%s:%d", name, line), "it is not NAME=value")
		}
	}
	for name, value := range vars {
		if rel, ok := m.sourceRelative(value); ok && !strings.HasPrefix(name, "OPENCLAW_") && fspath.Exists(m.from.path(rel)) {
			vars[name], m.namedByVariables = filepath.Join(m.paths.State, rel), append(m.namedByVariables, rel)
		}
	}
	delete(vars, "OPENCLAW_GATEWAY_URL") // it would send chela's commands to OpenClaw
	if theirs != nil {
		walk(nodePath{theirs}, func(t nodePath) {
			if ref := t.last(); textAt(ref, "source") == "store" {
				if id := textAt(ref, "id"); m.storedSecret(id) != "" && cmp.Or(vars[id], m.storedSecret(id)) == m.storedSecret(id) {
					vars[id] = m.storedSecret(id)
					put(ref, text("${"+id+"}"))
				}
			}
		})
	}
	return vars
}

func (m credentialImporter) storedSecret(name string) (value string) {
	_, err := m.from.rows(stateDatabase, "secret_store_entries",
		`SELECT value FROM secret_store_entries WHERE name = ? AND scope_kind = 'team' AND deleted_at_ms IS NULL`,
		func(row []string) error { value = row[0]; return nil }, name)
	m.report.fail(stateDatabase, err)
	m.app.Secrets.Add(value)
	return value
}

// importVariables adds to chela's .env, and returns its new content.
func (m credentialImporter) importVariables(theirs config.Raw) []byte {
	path := filepath.Join(m.paths.State, ".env")
	data, _ := os.ReadFile(path) // the config has loaded, so the file is absent or is text
	ours, _ := config.ReadDotenv(data)
	before, _ := texts.Decode(data)
	vars, content := m.readVariables(theirs.Merged), before
	items := map[string]item{}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		it := item{name: "variable " + name, theirs: digest(vars[name])}
		if old, has := ours.Vars[name]; has {
			it.ours = digest(old)
		}
		if items[name] = it; m.ledger.decide(it).writes() {
			content = config.WithVariable(content, name, vars[name])
		}
	}
	var err error
	if content != before {
		data = texts.EncodeLike(data, content)
		err = m.write(path, data)
	}
	for _, name := range slices.Sorted(maps.Keys(items)) {
		m.importItem(&m.report.Variables, "the variable "+name, items[name], func() error { return err })
	}
	return data
}

func agentDatabase(id string) string {
	return filepath.Join("agents", id, "agent", "openclaw-agent.sqlite")
}

// agentFolders names the agents that have state, whether or not the config still has them.
func (m *migration) agentFolders() []string {
	names, err := m.from.list("agents")
	m.report.fail("agents", err)
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, ".") || strings.Contains(name, ":") })
}

// importProfiles merges each agent's stored credentials into chela's. Shared credentials go to the agent main, whose
// credentials chela uses for every agent.
func (m credentialImporter) importProfiles(order *node) {
	folders := m.agentFolders()
	if !slices.Contains(folders, "main") {
		folders = append(folders, "main")
	}
	for _, id := range folders {
		theirs := &node{Kind: json5.Object}
		take := func(row []string) error {
			document, err := json5.Parse(row[0])
			for _, part := range []string{"profiles", "order"} {
				for _, one := range members(find(document, part)) {
					put(theirs, one, part, one.Key)
				}
			}
			return err
		}
		file := filepath.Join("agents", id, "agent", "auth-profiles.json")
		content, err := m.from.text(file)
		m.report.fail(file, cmp.Or(err, take([]string{content})))
		if id == "main" {
			_, err = m.from.rows(stateDatabase, "config_machine_state",
				`SELECT value_json FROM config_machine_state WHERE state_key IN ('authProfiles.store', 'authProfiles.state')`, take)
			m.report.fail(stateDatabase, err)
		}
		for table, column := range map[string]string{"auth_profile_store": "store_json", "auth_profile_state": "state_json"} {
			_, err = m.from.rows(agentDatabase(id), table, `SELECT `+column+` FROM `+table, take)
			m.report.fail(agentDatabase(id), err)
		}
		for _, provider := range members(order) {
			if find(theirs, "order", provider.Key) == nil {
				put(theirs, provider, "order", provider.Key)
			}
		}
		if find(theirs, "profiles") != nil {
			path := credential.Path(m.paths.State, strings.ToLower(id))
			m.report.fail(path, m.mergeProfiles(id, path, theirs))
		}
	}
}

func (m credentialImporter) mergeProfiles(agent, path string, theirs *node) error {
	if fspath.Exists(path) && !m.DryRun { // a gateway may be saving a renewed token
		lock := flock.New(fspath.Resolved(path) + ".flock")
		if err := lock.Lock(); err != nil {
			return err
		}
		defer lock.Close()
	}
	data, err := os.ReadFile(path)
	content, notText := texts.Decode(data)
	ours, parseErr := json5.Parse(content)
	if err := errors.Join(ignoreMissing(err), notText, parseErr); err != nil {
		return err
	}
	if ours == nil {
		ours = &node{Kind: json5.Object, Children: []*node{{Kind: json5.Number, Key: "version", Text: "1"}}}
	}
	before, items := fingerprint(ours), map[string]item{}
	for _, profile := range members(find(theirs, "profiles")) {
		if m.inspectProfile(profile); isCodexSignIn(profile) {
			continue
		}
		it := item{"profile " + agent + " " + profile.Key, fingerprint(profile), fingerprint(find(ours, "profiles", profile.Key))}
		if items[profile.Key] = it; m.ledger.decide(it).writes() {
			put(ours, profile, "profiles", profile.Key)
			if provider := textAt(profile, "provider"); find(ours, "order", provider) == nil {
				put(ours, find(theirs, "order", provider), "order", provider)
			}
		}
	}
	if err = nil; fingerprint(ours) != before {
		plain, _ := render(ours)
		pretty, _ := json.MarshalIndent(json.RawMessage(plain), "", "  ")
		if pretty == nil {
			return errors.New("a profile has a number that JSON cannot hold")
		}
		err = m.write(path, texts.EncodeLike(data, string(pretty)+"\n"))
	}
	if plain, _ := render(ours); m.DryRun && err == nil { // a dry run checks the models against this scratch copy
		err = atomicfile.WritePrivate(credential.Path(m.scratch, strings.ToLower(agent)), []byte(plain))
	}
	for _, id := range slices.Sorted(maps.Keys(items)) {
		m.importItem(&m.report.Profiles, "the auth profile "+id, items[id], func() error { return err })
	}
	return nil
}

// inspectProfile records a profile's secrets for masking, and reports anything in it that needs the user's attention.
func (m credentialImporter) inspectProfile(profile *node) {
	for _, key := range []string{"key", "token"} {
		switch source := textAt(profile, key+"Ref", "source"); {
		case source == "store" && m.storedSecret(textAt(profile, key+"Ref", "id")) != "":
			put(profile, text(m.storedSecret(textAt(take(profile, key+"Ref"), "id"))), key)
		case source != "" && source != "env":
			m.report.needsReview("the auth profile "+profile.Key, "its "+source+" reference works only as models.providers.ID.apiKey; move it there")
		}
	}
	for _, key := range []string{"key", "token", "access", "refresh"} {
		if value := textAt(profile, key); !strings.HasPrefix(value, "${") {
			m.app.Secrets.Add(value)
		}
	}
	switch {
	case isCodexSignIn(profile):
		m.report.needsReview("the auth profile "+profile.Key, "was not copied, since "+chatGPTAdvice)
	case llm.IsSubscriptionToken(cmp.Or(textAt(profile, "access"), textAt(profile, "token"), textAt(profile, "key"))):
		m.report.needsReview("the auth profile "+profile.Key, catalog.SubscriptionAdvice)
	case textAt(profile, "type") == "oauth":
		m.report.needsReview("the auth profile "+profile.Key, "is a login, which chela renews only with models.providers.ID.oauth.tokenUrl; a renewal in one program may sign the other out")
	}
}
