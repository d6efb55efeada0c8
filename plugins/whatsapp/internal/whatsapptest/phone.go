package whatsapptest

import (
	"bytes"
	"context"
	"encoding/binary"

	"go.mau.fi/libsignal/ecc"
	"go.mau.fi/libsignal/groups"
	"go.mau.fi/libsignal/keys/identity"
	"go.mau.fi/libsignal/keys/prekey"
	"go.mau.fi/libsignal/protocol"
	"go.mau.fi/libsignal/session"
	"go.mau.fi/libsignal/util/optional"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/util/keys"
)

// Person is somebody with a phone, which encrypts what they write and decrypts what they get.
type Person struct {
	Name        string
	Number, LID types.JID
	keys        *store.Device
}

func newPerson(name, number, lid string) *Person {
	records := &phoneStore{records: map[string][]byte{}}
	p := &Person{Name: name, LID: types.NewJID(lid, types.HiddenUserServer), keys: &store.Device{
		IdentityKey: keys.NewKeyPair(), RegistrationID: 1, Identities: records, Sessions: records, SenderKeys: records,
	}}
	if p.keys.SignedPreKey = p.keys.IdentityKey.CreateSignedPreKey(1); number != "" {
		p.Number = types.NewJID(number, types.DefaultUserServer)
	}
	return p
}

// ID is what chela should call the person.
func (p *Person) ID() string {
	if p.Number.IsEmpty() {
		return p.LID.String()
	}
	return "+" + p.Number.User
}

// withNumber adds the person's number to a, unless it is hidden.
func (p *Person) withNumber(a attrs, name string) attrs {
	if !p.Number.IsEmpty() {
		a[name] = p.Number
	}
	return a
}

// bundle is what a device needs to begin a session with the phone.
func (p *Person) bundle() []node {
	signed := p.keys.SignedPreKey
	return []node{
		leaf("registration", []byte{0, 0, 0, 1}), leaf("identity", p.keys.IdentityKey.Pub[:]),
		element("skey", nil, leaf("id", []byte{0, 0, 1}), leaf("value", signed.Pub[:]), leaf("signature", signed.Signature[:])),
	}
}

func publicKey(data []byte) ecc.ECPublicKeyable { return ecc.NewDjbECPublicKey([32]byte(data)) }

func keyID(data []byte) uint32 { return binary.BigEndian.Uint32(append([]byte{0}, data...)) }

func pad(m *waE2E.Message) []byte { return append(marshal(m), 3, 3, 3) }

func unpad(plain []byte) *waE2E.Message {
	n := plain[len(plain)-1]
	body, padded := bytes.CutSuffix(plain, bytes.Repeat([]byte{n}, int(n)))
	require(padded, "a message is padded")
	return unmarshal(body, &waE2E.Message{})
}

// encrypt encrypts a message for a device. The first uses up one of the keys that the device has uploaded.
func (p *Person) encrypt(to *device, m *waE2E.Message) node {
	ctx, address := context.Background(), to.lid.SignalAddress()
	builder := session.NewBuilderFromSignal(p.keys, address, store.SignalProtobufSerializer)
	if !must(p.keys.ContainsSession(ctx, address)) {
		once, k := &to.preKeys[0], to.keys
		to.preKeys = to.preKeys[1:]
		must(0, builder.ProcessBundle(ctx, prekey.NewBundle(
			binary.BigEndian.Uint32(k.ERegid), uint32(to.lid.Device), optional.NewOptionalUint32(keyID(bytesOf(once, "id"))), keyID(k.ESkeyID),
			publicKey(bytesOf(once, "value")), publicKey(k.ESkeyVal), [64]byte(k.ESkeySig), identity.NewKey(publicKey(k.EIdent)))))
	}
	sealed, kind := must(session.NewCipher(builder, address).Encrypt(ctx, pad(m))), "msg"
	if sealed.Type() == protocol.PREKEY_TYPE {
		kind = "pkmsg"
	}
	return node{Tag: "enc", Attrs: attrs{"v": "2", "type": kind}, Content: sealed.Serialize()}
}

func (p *Person) decrypt(from *device, enc node) *waE2E.Message {
	ctx, address, format := context.Background(), from.lid.SignalAddress(), store.SignalProtobufSerializer
	cipher, sealed := session.NewCipher(session.NewBuilderFromSignal(p.keys, address, format), address), bytesOf(&enc)
	if enc.Attrs["type"] == "pkmsg" {
		return unpad(must(cipher.DecryptMessage(ctx, must(protocol.NewPreKeySignalMessageFromBytes(sealed, format.PreKeySignalMessage, format.SignalMessage)))))
	}
	return unpad(must(cipher.Decrypt(ctx, must(protocol.NewSignalMessageFromBytes(sealed, format.SignalMessage)))))
}

// encryptForGroup returns the phone's sender key, for the device alone, and the message under that key.
func (p *Person) encryptForGroup(to *device, group types.JID, m *waE2E.Message) []node {
	ctx, name := context.Background(), protocol.NewSenderKeyName(group.String(), p.LID.SignalAddress())
	builder := groups.NewGroupSessionBuilder(p.keys, store.SignalProtobufSerializer)
	key := p.encrypt(to, &waE2E.Message{SenderKeyDistributionMessage: &waE2E.SenderKeyDistributionMessage{
		GroupID: new(group.String()), AxolotlSenderKeyDistributionMessage: must(builder.Create(ctx, name)).Serialize(),
	}})
	sealed := must(groups.NewGroupCipher(builder, name, p.keys).Encrypt(ctx, pad(m)))
	return []node{key, {Tag: "enc", Attrs: attrs{"v": "2", "type": "skmsg"}, Content: sealed.SignedSerialize()}}
}

func (p *Person) decryptInGroup(from *device, senderKey *waE2E.SenderKeyDistributionMessage, sealed []byte) *waE2E.Message {
	ctx, name, format := context.Background(), protocol.NewSenderKeyName(Group, from.lid.SignalAddress()), store.SignalProtobufSerializer
	builder := groups.NewGroupSessionBuilder(p.keys, format)
	key := must(protocol.NewSenderKeyDistributionMessageFromBytes(senderKey.GetAxolotlSenderKeyDistributionMessage(), format.SenderKeyDistributionMessage))
	must(0, builder.Process(ctx, name, key))
	return unpad(must(groups.NewGroupCipher(builder, name, p.keys).Decrypt(ctx, must(protocol.NewSenderKeyMessageFromBytes(sealed, format.SenderKeyMessage)))))
}

// phoneStore keeps a phone's sessions in memory.
type phoneStore struct {
	store.NoopStore
	records map[string][]byte
}

func (s *phoneStore) IsTrustedIdentity(context.Context, string, [32]byte) (bool, error) {
	return true, nil
}

func (s *phoneStore) GetSession(_ context.Context, address string) ([]byte, error) {
	return s.records[address], nil
}

func (s *phoneStore) HasSession(_ context.Context, address string) (bool, error) {
	return s.records[address] != nil, nil
}

func (s *phoneStore) PutSession(_ context.Context, address string, record []byte) error {
	s.records[address] = record
	return nil
}

func (s *phoneStore) GetSenderKey(ctx context.Context, group, user string) ([]byte, error) {
	return s.GetSession(ctx, group+user)
}

func (s *phoneStore) PutSenderKey(ctx context.Context, group, user string, record []byte) error {
	return s.PutSession(ctx, group+user, record)
}
