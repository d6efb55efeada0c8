package whatsapptest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/coder/websocket"
	"go.mau.fi/libsignal/ecc"
	"go.mau.fi/libsignal/logger"
	"go.mau.fi/whatsmeow"
	waBinary "go.mau.fi/whatsmeow/binary"
	"go.mau.fi/whatsmeow/proto/waCert"
	"go.mau.fi/whatsmeow/proto/waWa6"
	"go.mau.fi/whatsmeow/socket"
	"go.mau.fi/whatsmeow/util/gcmutil"
	"go.mau.fi/whatsmeow/util/hkdfutil"
	"go.mau.fi/whatsmeow/util/keys"
	"golang.org/x/crypto/curve25519"
	"google.golang.org/protobuf/proto"
)

// rootKey signs the fake's certificates. It is the same in every process, so that a plugin's process can trust it too.
func rootKey() *keys.KeyPair {
	seed := sha256.Sum256([]byte("whatsapptest"))
	seed[0], seed[31] = seed[0]&248, seed[31]&127|64
	return keys.NewKeyPairFromPrivateKey(seed)
}

// Trust makes whatsmeow, in this process, accept the fake's certificates and no longer WhatsApp's. TestMain calls it.
func Trust() {
	logger.Configure("all") // libsignal would otherwise make its logger at first use, with no lock
	whatsmeow.WACertPubKey = *rootKey().Pub
}

func sign(key *keys.KeyPair, message ...[]byte) []byte {
	signature := ecc.CalculateSignature(ecc.NewDjbECPrivateKey(*key.Priv), slices.Concat(message...))
	return signature[:]
}

func certificate(issuer *keys.KeyPair, serial uint32, subject *keys.KeyPair) *waCert.CertChain_NoiseCertificate {
	details := marshal(&waCert.CertChain_NoiseCertificate_Details{
		Serial: &serial, IssuerSerial: new(serial - 1), Key: subject.Pub[:], NotAfter: new(uint64(time.Now().Add(time.Hour).Unix())),
	})
	return &waCert.CertChain_NoiseCertificate{Details: details, Signature: sign(issuer, details)}
}

// cipherState is Noise's key with its counter.
type cipherState struct {
	key   []byte
	count uint32
}

func (c *cipherState) nonce() []byte {
	c.count++
	return binary.BigEndian.AppendUint32(make([]byte, 8), c.count-1)
}

// handshake is the symmetric state of Noise XX.
type handshake struct {
	cipherState
	hash, chain []byte
}

func (h *handshake) mixHash(data []byte) {
	sum := sha256.Sum256(slices.Concat(h.hash, data))
	h.hash = sum[:]
}

func (h *handshake) mixKey(own *keys.KeyPair, theirs []byte) {
	both := hkdfutil.SHA256(must(curve25519.X25519(own.Priv[:], theirs)), h.chain, nil, 64)
	h.chain, h.cipherState = both[:32], cipherState{key: both[32:]}
}

func (h *handshake) seal(plain []byte) []byte {
	sealed := must(gcmutil.Encrypt(h.key, h.nonce(), plain, h.hash))
	h.mixHash(sealed)
	return sealed
}

func (h *handshake) open(sealed []byte) []byte {
	defer h.mixHash(sealed)
	return must(gcmutil.Decrypt(h.key, h.nonce(), sealed, h.hash))
}

// conn is the server's end of a connection.
type conn struct {
	ws       *websocket.Conn
	stream   io.ReadWriter
	in, out  cipherState
	noiseKey []byte // the client's
	login    *waWa6.ClientPayload
	active   bool // the client has asked for its messages
}

// acceptConn answers a client's handshake.
func acceptConn(ctx context.Context, ws *websocket.Conn) (*conn, error) {
	c := &conn{ws: ws, stream: websocket.NetConn(ctx, ws, websocket.MessageBinary), login: &waWa6.ClientPayload{}}
	header := make([]byte, len(socket.WAConnHeader))
	if _, err := io.ReadFull(c.stream, header); err != nil || !bytes.Equal(header, socket.WAConnHeader) {
		return nil, errors.Join(errors.New("no header"), err)
	}
	h := handshake{hash: []byte(socket.NoiseStartPattern), chain: []byte(socket.NoiseStartPattern)}
	h.mixHash(header)
	frame, err := c.readFrame()
	if err != nil {
		return nil, err
	}
	theirs := unmarshal(frame, &waWa6.HandshakeMessage{}).GetClientHello().GetEphemeral()
	ephemeral, static, intermediate := keys.NewKeyPair(), keys.NewKeyPair(), keys.NewKeyPair()
	h.mixHash(theirs)
	h.mixHash(ephemeral.Pub[:])
	h.mixKey(ephemeral, theirs)
	hello := &waWa6.HandshakeMessage_ServerHello{Ephemeral: ephemeral.Pub[:], Static: h.seal(static.Pub[:])}
	h.mixKey(static, theirs)
	hello.Payload = h.seal(marshal(&waCert.CertChain{Intermediate: certificate(rootKey(), 1, intermediate), Leaf: certificate(intermediate, 2, static)}))
	c.writeFrame(marshal(&waWa6.HandshakeMessage{ServerHello: hello}))

	if frame, err = c.readFrame(); err != nil {
		return nil, err
	}
	finish := unmarshal(frame, &waWa6.HandshakeMessage{}).GetClientFinish()
	c.noiseKey = h.open(finish.GetStatic())
	h.mixKey(ephemeral, c.noiseKey)
	unmarshal(h.open(finish.GetPayload()), c.login)
	both := hkdfutil.SHA256(nil, h.chain, nil, 64)
	c.in.key, c.out.key = both[:32], both[32:]
	return c, nil
}

func (c *conn) readFrame() ([]byte, error) {
	var length [4]byte
	if _, err := io.ReadFull(c.stream, length[1:]); err != nil {
		return nil, err
	}
	frame := make([]byte, binary.BigEndian.Uint32(length[:]))
	_, err := io.ReadFull(c.stream, frame)
	return frame, err
}

// writeFrame ignores a failure, which the next read meets as well.
func (c *conn) writeFrame(frame []byte) {
	_, _ = c.stream.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame)))[1:], frame...))
}

func (c *conn) read() (*node, error) {
	frame, err := c.readFrame()
	if err != nil {
		return nil, err
	}
	return must(waBinary.Unmarshal(must(waBinary.Unpack(must(gcmutil.Decrypt(c.in.key, c.in.nonce(), frame, nil)))))), nil
}

func (c *conn) write(n node) {
	c.writeFrame(must(gcmutil.Encrypt(c.out.key, c.out.nonce(), must(waBinary.Marshal(n)), nil)))
}

// must panics at what a sound client never causes. The server turns that into a failure of the test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func require(holds bool, rule string) {
	if !holds {
		panic(rule)
	}
}

func marshal(m proto.Message) []byte { return must(proto.Marshal(m)) }

func unmarshal[M proto.Message](data []byte, m M) M { return must(m, proto.Unmarshal(data, m)) }
