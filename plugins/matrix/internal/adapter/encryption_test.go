package adapter

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/chat/channel"
	"chela/internal/chat/matrix"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
)

// accountOf gives a person a new device. The other side of these tests is the adapter too; TestRealSynapse has an
// independent client there.
func (f *fake) accountOf(user string) config.ChannelAccount {
	account, options := f.Account(), f.options
	options.UserID = user
	account.Options, account.DataDir = options, f.t.TempDir()
	return account
}

func newEncryptedFake(t *testing.T) *fake {
	f := newFake(t)
	for _, room := range []string{f.direct, f.group} {
		f.setState(room, ann, "m.room.encryption", object{"algorithm": "m.megolm.v1.aes-sha2"})
	}
	return f
}

func (f *fake) releaseKeys() {
	f.locked(func() {
		for _, e := range f.heldKeys {
			f.append(e)
		}
		f.holdKeys, f.heldKeys = false, nil
	})
}

func TestTextFilesAndButtonsAreEncrypted(t *testing.T) {
	t.Parallel()
	f := newEncryptedFake(t)
	p, person := start(t, f.Account()), start(t, f.accountOf(ann))
	person.send(bot, "secret question")
	p.expect("secret question")
	_, err := p.Send(t.Context(), work.Route{To: ann}, channel.Part{Text: "secret", Plain: "secret", Buttons: []work.Button{{Label: "Allow", Command: "/approve"}}})
	check.Must(t, err)
	check.Contains(t, person.next().Text, "secret", "Allow")

	path := filepath.Join(t.TempDir(), "secret.pdf")
	for _, content := range []string{"", "secret content"} {
		check.WriteFile(t, path, content)
		_, err = p.Send(t.Context(), work.Route{To: ann}, channel.Part{File: path})
		check.Must(t, err)
	}
	read := func(file channel.Attachment) (string, error) {
		body, err := person.Download(t.Context(), file)
		check.Must(t, err)
		defer body.Close()
		data, err := io.ReadAll(body)
		return string(data), err
	}
	empty, file := person.next().Files[0], person.next().Files[0]
	nothing, err1 := read(empty)
	content, err2 := read(file)
	check.Must(t, err1, err2)
	check.Equal(t, []string{nothing, content, file.Name}, []string{"", "secret content", "secret.pdf"})

	f.locked(func() {
		for _, e := range f.log {
			check.Omits(t, e.get("@this").Raw, "secret")
		}
		check.Equal(t, bytes.Contains(f.media[file.URL], []byte("secret")), false)
		f.media[file.URL][0] ^= 1
	})
	_, err = read(file)
	check.ErrorContains(t, err, "changed after it was sent")
}

func TestAMessageWaitsForItsKeyAcrossARestart(t *testing.T) {
	t.Parallel()
	f := newEncryptedFake(t)
	first, person := start(t, f.Account()), open(t, f.accountOf(ann))
	f.locked(func() { f.holdKeys = true })
	person.send(bot, "one")
	withdrawn := person.send(bot, "withdrawn")
	person.send(bot, "two")
	check.Must(t, person.Delete(t.Context(), work.Route{To: bot}, withdrawn))
	check.Equal(t, first.next().Change, channel.Deleted)
	f.settle()
	check.Must(t, first.open.store.exec(t.Context(), `UPDATE undecrypted SET stored = stored - ?`, reportAfter.Milliseconds()+1))
	first.stop()

	second := start(t, f.Account())
	report, repeat := second.next(), second.next()
	check.Equal(t, []string{report.Text, report.Chat.ID, report.Key}, []string{unreadable, ann, repeat.Key})
	f.releaseKeys()
	second.expect("one", "two")
	person.send(bot, "three")
	second.expect("three")
}

func TestABatchThatIsRepeatedCanStillBeDecrypted(t *testing.T) {
	t.Parallel()
	f := newEncryptedFake(t)
	start(t, f.Account()).stop()
	open(t, f.accountOf(ann)).send(bot, "keep me")

	first, full := open(t, f.Account()), errors.New("the disk is full")
	first.Gate = make(chan error, 1)
	first.Gate <- full
	check.ErrorIs(t, first.Receive(t.Context(), first.Inbox), full)
	first.stop()
	start(t, f.Account()).expect("keep me")
}

func TestTheKeyChangesWithTheReaders(t *testing.T) {
	t.Parallel()
	f := newEncryptedFake(t)
	p := open(t, f.Account()) // as `chela message send` does, with no sync loop
	start(t, f.accountOf(bob)).stop()
	session := func(markdown string) (id string) {
		sent := p.send(f.group, markdown)
		f.locked(func() { e, _ := f.find(f.group, sent); id = e.get("content.session_id").Str })
		return id
	}
	before := session("one")
	check.Equal(t, session("two"), before)

	var left int
	f.locked(func() { f.member(f.group, bob, "leave"); left = len(f.log) })
	check.Equal(t, session("three") == before, false)
	newDevice := start(t, f.accountOf(ann))
	p.send(f.group, "four")
	newDevice.expect("four")

	p.receive()
	newerDevice := start(t, f.accountOf(ann))
	f.settle()
	p.send(f.group, "five")
	newerDevice.expect("five")
	f.locked(func() {
		for _, e := range f.log[left:] {
			check.Equal(t, e.to.user == bob, false, "a key for somebody who has left")
		}
	})
}

func TestEncryptionOnceSeenIsNeverDropped(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	p := open(t, f.Account())
	p.send(f.group, "in the clear")
	var on int
	f.locked(func() { on = len(f.log); f.setState(f.group, ann, "m.room.encryption", object{}) })
	p.send(f.group, "hidden")
	f.locked(func() { f.log[on].room = "!elsewhere" })
	p.send(f.group, "still hidden")
	p.stop()

	f.options.Encryption = new(false)
	_, err := open(t, f.Account()).Send(t.Context(), work.Route{To: f.group}, channel.Part{Text: "refused"})
	check.ErrorIs(t, err, errEncryptionOff)
	check.Equal(t, f.texts(f.group), []string{"in the clear"})
}

func TestTheFullestPartFitsAnEncryptedEdit(t *testing.T) {
	t.Parallel()
	f := newEncryptedFake(t)
	p := open(t, f.Account())
	preview := p.send(ann, "draft")
	for _, unit := range []string{"行", "&", "\"", "\x01", "a.b/c ", "**a** b\n"} {
		part := p.Split(strings.Repeat(unit, 9000))[0]
		part.Key = digest(unit)
		check.Must(t, p.Edit(t.Context(), work.Route{To: ann}, preview, part))
	}
}

// isSigned reports whether one of the bot's devices has a signature besides its own.
func (f *fake) isSigned(deviceID string) (signed bool) {
	f.locked(func() { signed = len(f.keys.devices[device{bot, deviceID}]["signatures"].(object)[bot].(object)) > 1 })
	return signed
}

func TestAnAccountWithNoIdentityIsGivenOne(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.fail("/signatures/", malformed) // the first start gets no further than publishing the identity
	start(t, f.Account()).stop()
	check.Equal(t, f.isSigned("DEVICE1"), false)
	start(t, f.Account())
	check.Equal(t, f.isSigned("DEVICE1"), true)
}

func TestAnotherAppsIdentityNeedsItsRecoveryKey(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	app, err := open(t, f.accountOf(bot)).connect(t.Context())
	check.Must(t, err)
	recoveryKey, err := app.keys.machine.GenerateAndVerifyWithRecoveryKey(t.Context())
	check.Must(t, err)

	p := start(t, f.Account())
	p.stop()
	check.Contains(t, <-p.Logs, "not verified", "recoveryKey")
	check.Equal(t, f.isSigned("DEVICE2"), false)
	account := f.Account()
	account.Credentials[matrix.RecoveryKey] = recoveryKey
	start(t, account)
	check.Equal(t, f.isSigned("DEVICE2"), true)
}
