package memory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/core/work"
	"chela/internal/model/embedding"
	"chela/internal/testkit/check"
	"chela/internal/testkit/tinybert"
)

// install gives the rig a tiny model that knows these meanings.
func (r *rig) install(meanings ...string) embedding.Model {
	r.Helper()
	model, err := embedding.Copy(r.Context(), r.state, tinybert.Write(r, 0, meanings...).Dir)
	check.Must(r, err)
	return model
}

func (r *rig) embedded() (count int) {
	r.Helper()
	status, err := r.Status(r.Context(), r.scope)
	check.Must(r, err)
	for _, ix := range status.Indexes {
		count += ix.Embedded
	}
	return count
}

func TestTheLocalModelFindsNotesAndConversationsAsTheyChange(t *testing.T) {
	r := newRig(t, "")
	r.put("memory/rain.md", "rain")
	r.put("memory/snow.md", "snow")
	r.put("memory/a.md", "the car is on level 3")
	said := r.talk("agent:main:other", "I sold the car", "rain")
	r.finds("vehicle")
	r.install("car vehicle", "rain", "snow", "tooth dentist")
	r.finds("vehicle", "memory/a.md", said)
	r.finds("dentist")

	r.put("memory/a.md", "my tooth aches")
	r.finds("vehicle", said)
	r.finds("dentist", "memory/a.md")
	r.put("memory/a.md", "the car is on level 3")
	r.finds("vehicle", "memory/a.md", said)
	check.Equal(t, r.embedded(), 5)

	other := New(r.state, r.db, r.secrets) // as another process would
	defer other.Close()
	r.put("memory/rain.md", "dentist")
	_, err := other.Reindex(t.Context(), r.scope)
	check.Must(t, err)
	r.finds("tooth", "memory/rain.md")

	r.install("car", "snow vehicle", "rain", "dentist")
	r.finds("vehicle", "memory/snow.md")
	check.Must(t, embedding.Remove(r.state))
	check.Equal(t, r.finds("vehicle").Hybrid, false)
}

func TestNotesThatAreAllOnOneSubjectAreFoundByMeaning(t *testing.T) {
	r := newRig(t, "")
	r.install("car vehicle", "sold", "washed")
	r.put("memory/a.md", "sold the car")
	r.put("memory/b.md", "washed the car")
	check.Equal(t, len(r.search("vehicle").Hits), 2)
}

func TestInAGroupOnlyItsOwnSessionIsFoundByMeaning(t *testing.T) {
	r := newRig(t, "")
	r.install("car vehicle")
	r.put("MEMORY.md", "car")
	r.talk("agent:main:other", "my car", "ok")
	own := r.talk("agent:main:group", "a car", "ok")
	r.search("vehicle")
	r.scope.Private, r.scope.Audience, r.scope.SessionKey = false, work.Mixed, "agent:main:group"
	r.finds("vehicle", own)
}

func TestTheSettingsWinOverTheLocalModel(t *testing.T) {
	e := &endpoint{t: t}
	url := serve(t, e)
	r := newRig(t, remote(url, ""))
	r.install("car auto")
	r.put("MEMORY.md", "the car")
	r.put("memory/rain.md", "rain")
	r.finds("vehicle", "MEMORY.md")
	e.take()
	r.configure(remote(url, `provider:"local"`))
	r.finds("auto", "MEMORY.md")
	r.configure(`memory:{search:{provider:"none"}}`)
	r.finds("auto")
	r.configure(remote(url, ""))
	r.finds("vehicle", "MEMORY.md")
	check.Equal(t, e.take(), []string{"vehicle"}, "the vectors that were paid for are kept")
}

func TestTheBackgroundEmbedsWhatASearchLeaves(t *testing.T) {
	const notes = 5 * batchSize
	r := newRig(t, "")
	r.install("car vehicle", "rain")
	r.put("memory/0.md", "the car")
	for i := 1; i < notes; i++ {
		r.put(fmt.Sprintf("memory/%d.md", i), fmt.Sprint("rain ", i))
	}
	check.Equal(t, r.embedded(), 0)
	check.Contains(t, r.search("vehicle"), "are not embedded yet")
	check.Eventually(t, "every passage has its vector", func() bool { return r.embedded() == notes })
	check.Equal(t, r.finds("vehicle", "memory/0.md").Problems, []string{})

	status, err := r.Reindex(t.Context(), r.scope)
	check.Must(t, err)
	check.Equal(t, status.Indexes[0].Embedded, notes)
}

func TestADamagedModelLeavesTheKeywordsAndSaysHowToRepairIt(t *testing.T) {
	r := newRig(t, "")
	r.put("MEMORY.md", "the car")
	weights := filepath.Join(r.state, embedding.Folder, r.install("car").ID, "model.safetensors")
	check.Must(t, os.Truncate(weights, 10_000))
	r.call("memory_search", `{"query":"car"}`, "by keywords only", "cut short", "chela memory setup", "MEMORY.md#L1")
	_, err := Probe(t.Context(), r.scope.Config, r.scope.Agent)
	check.ErrorContains(t, err, "cut short")
	check.Must(t, os.Remove(weights))
	r.call("memory_search", `{"query":"car"}`, "by keywords only", "chela memory setup", "MEMORY.md#L1")
}

func TestRealModelsFindByMeaning(t *testing.T) {
	list := os.Getenv("CHELA_TEST_EMBEDDING_MODELS")
	if list == "" {
		t.Skip("run scripts/test-real memory")
	}
	notes := []struct{ text, english, chinese string }{ // no question shares a word with its note
		{"The car is parked on level 3 of the airport garage.", "where did I leave my vehicle?", "我的车停在哪里"},
		{"Adopted a beagle named Max from the shelter.", "do I have a pet?", "我养狗了吗"},
		{"Peanuts make my throat swell, so I carry an EpiPen.", "food allergies", "食物过敏"},
		{"Dentist on Wednesday at three.", "when are my teeth being checked?", "什么时候看牙"},
		{"The landlord raises the rent to 1,400 in March.", "how much does the apartment cost?", "房租多少钱"},
		{"Mira turns seven on 4 June.", "daughter's birthday", "女儿的生日"},
	}
	for _, dir := range filepath.SplitList(list) {
		r := newRig(t, "")
		model, err := embedding.Copy(t.Context(), r.state, dir)
		check.Must(t, err)
		for i, note := range notes {
			r.put(fmt.Sprintf("memory/%d.md", i), note.text)
		}
		_, err = r.Reindex(t.Context(), r.scope)
		check.Must(t, err)
		for _, note := range notes {
			questions := []string{note.english}
			if strings.Contains(model.Name, "multilingual") {
				questions = append(questions, note.chinese)
			}
			for _, question := range questions {
				if found := r.search(question); len(found.Hits) == 0 || found.Hits[0].Text != note.text {
					t.Errorf("%s: %q found: %s", model.Name, question, found)
				}
			}
		}
		r.finds("quantum chromodynamics")
	}
}
