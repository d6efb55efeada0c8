package whatsapptest

import (
	"bytes"
	"compress/zlib"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"go.mau.fi/libsignal/ecc"
	"go.mau.fi/util/random"
	"go.mau.fi/whatsmeow/proto/waAdv"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/proto/waHistorySync"
	"go.mau.fi/whatsmeow/proto/waWa6"
	"go.mau.fi/whatsmeow/proto/waWeb"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/util/gcmutil"
	"go.mau.fi/whatsmeow/util/hkdfutil"
	"go.mau.fi/whatsmeow/util/keys"
	"golang.org/x/crypto/curve25519"

	"chela/internal/chat/channel"
)

// device is a linked device, as the server knows it.
type device struct {
	lid      types.JID
	noiseKey []byte
	keys     *waWa6.ClientPayload_DevicePairingRegistrationData
	preKeys  []node
	synced   bool
}

// pairing is a connection that waits to be linked.
type pairing struct {
	*conn
	ref        string
	wrappedKey []byte // the client's ephemeral key, encrypted with the code that it shows
	secret     []byte // agreed from that key
	details    []byte // what the phone has signed
}

func (s *Server) offerPairing(c *conn) {
	s.pairing = &pairing{conn: c, ref: "2@" + random.String(20)}
	refs := []node{leaf("ref", []byte(s.pairing.ref))}
	for range 5 {
		refs = append(refs, leaf("ref", []byte("2@"+random.String(20))))
	}
	c.write(element("iq", attrs{"id": s.nextID(), "from": types.ServerJID, "type": "set"}, element("pair-device", nil, refs...)))
}

// Accept has the holder scan a QR code, or type a code, on their phone.
func (s *Server) Accept(code channel.LinkCode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.pairing
	if code.Code == "" {
		_, text, _ := strings.Cut(code.QR, "#")
		fields, encode := strings.Split(text, ","), base64.StdEncoding.EncodeToString
		require(fields[0] == p.ref && fields[1] == encode(p.noiseKey) && fields[2] == encode(p.login.DevicePairingData.EIdent), "the QR code names the waiting device")
		s.approve(must(base64.StdEncoding.DecodeString(fields[3])))
		return
	}
	wrap := func(saltAndIV, key []byte) []byte {
		block := must(aes.NewCipher(must(pbkdf2.Key(sha256.New, strings.ReplaceAll(code.Code, "-", ""), saltAndIV[:32], 2<<16, 32))))
		out := make([]byte, 32)
		cipher.NewCTR(block, saltAndIV[32:48]).XORKeyStream(out, key)
		return out
	}
	ephemeral, saltAndIV := keys.NewKeyPair(), random.Bytes(48)
	p.secret = must(curve25519.X25519(ephemeral.Priv[:], wrap(p.wrappedKey, p.wrappedKey[48:])))
	p.write(element("notification", attrs{"id": s.nextID(), "from": types.ServerJID, "type": "link_code_companion_reg", "t": now()},
		element("link_code_companion_reg", nil, leaf("link_code_pairing_ref", []byte(p.ref)), leaf("primary_identity_pub", s.Holder.keys.IdentityKey.Pub[:]),
			leaf("link_code_pairing_wrapped_primary_ephemeral_pub", slices.Concat(saltAndIV, wrap(saltAndIV, ephemeral.Pub[:]))))))
}

func (s *Server) pairByCode(request *node, reply func(string, ...node)) {
	p := s.pairing
	switch {
	case request.Attrs["jid"] != s.Holder.Number:
		reply("error", element("error", attrs{"code": 400, "text": "bad-request"}))
	case request.Attrs["stage"] == "companion_hello":
		p.wrappedKey = bytesOf(request, "link_code_pairing_wrapped_companion_ephemeral_pub")
		reply("result", element("link_code_companion_reg", nil, leaf("link_code_pairing_ref", []byte(p.ref))))
	default:
		wrapped := bytesOf(request, "link_code_pairing_wrapped_key_bundle")
		key := hkdfutil.SHA256(p.secret, wrapped[:32], []byte("link_code_pairing_key_bundle_encryption_key"), 32)
		bundle := must(gcmutil.Decrypt(key, wrapped[32:44], wrapped[44:], nil))
		shared := must(curve25519.X25519(s.Holder.keys.IdentityKey.Priv[:], bundle[:32]))
		reply("result")
		s.approve(hkdfutil.SHA256(slices.Concat(p.secret, shared, bundle[64:]), nil, []byte("adv_secret"), 32))
	}
}

// approve has the phone sign the waiting device's identity.
func (s *Server) approve(secret []byte) {
	p, account := s.pairing, s.Holder.keys.IdentityKey
	p.details = marshal(&waAdv.ADVDeviceIdentity{RawID: new(uint32(1)), KeyIndex: new(uint32(1))})
	signed := marshal(&waAdv.ADVSignedDeviceIdentity{
		Details: p.details, AccountSignatureKey: account.Pub[:], AccountSignature: sign(account, []byte{6, 0}, p.details, p.login.DevicePairingData.EIdent),
	})
	mac := hmac.New(sha256.New, secret)
	mac.Write(signed)
	id := s.nextID()
	number, lid := s.Holder.Number, s.Holder.LID
	number.Device, lid.Device = uint16(s.sequence), uint16(s.sequence)
	s.device, s.queue = &device{lid: lid, noiseKey: p.noiseKey, keys: p.login.DevicePairingData}, nil
	p.write(element("iq", attrs{"id": id, "from": types.ServerJID, "type": "set", "t": now()}, element("pair-success", nil,
		leaf("device-identity", marshal(&waAdv.ADVSignedDeviceIdentityHMAC{Details: signed, HMAC: mac.Sum(nil)})),
		element("device", attrs{"jid": number, "lid": lid}), element("platform", attrs{"name": "android"}))))
}

// finishPairing checks the device's own signature, and then asks it to connect again.
func (s *Server) finishPairing(c *conn, answer *node) {
	require(answer.Attrs["type"] == "result", "the client accepts the phone's approval")
	if signed := bytesOf(answer, "pair-device-sign", "device-identity"); signed != nil {
		identity, signature := s.device.keys.EIdent, unmarshal(signed, &waAdv.ADVSignedDeviceIdentity{}).GetDeviceSignature()
		message := slices.Concat([]byte{6, 1}, s.pairing.details, identity, s.Holder.keys.IdentityKey.Pub[:])
		require(ecc.VerifySignature(publicKey(identity), message, [64]byte(signature)), "the device signs its identity")
		c.write(element("stream:error", attrs{"code": "515"}))
	}
}

// activate delivers what has not been acknowledged. A new device first gets the chats' history from the phone.
func (s *Server) activate(c *conn) {
	if !s.device.synced {
		s.device.synced = true
		s.post(Message{From: s.Holder, Chat: s.Holder.LID, Body: s.history()})
	}
	c.active = true
	for _, q := range s.queue {
		if !q.acknowledged {
			c.write(q.node)
		}
	}
}

func (s *Server) history() *waE2E.Message {
	old := &waHistorySync.HistorySyncMsg{Message: &waWeb.WebMessageInfo{
		Key: messageKey(s.Holder.LID, s.nextID()), Message: Text("a note from last year"),
	}}
	var packed bytes.Buffer
	packer := zlib.NewWriter(&packed)
	must(packer.Write(marshal(&waHistorySync.HistorySync{
		SyncType:                 waHistorySync.HistorySync_INITIAL_BOOTSTRAP.Enum(),
		PhoneNumberToLidMappings: []*waHistorySync.PhoneNumberToLIDMapping{{PnJID: new("15559990000@s.whatsapp.net"), LidJID: new("90000000000009@lid")}},
		Conversations:            []*waHistorySync.Conversation{{ID: new(s.Holder.LID.String()), Messages: []*waHistorySync.HistorySyncMsg{old}}},
	})))
	must(0, packer.Close())
	return &waE2E.Message{ProtocolMessage: &waE2E.ProtocolMessage{
		Type:                    waE2E.ProtocolMessage_HISTORY_SYNC_NOTIFICATION.Enum(),
		HistorySyncNotification: &waE2E.HistorySyncNotification{InitialHistBootstrapInlinePayload: packed.Bytes()},
	}}
}
