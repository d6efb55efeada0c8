package login

import (
	"context"
	"crypto/rsa"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"chela/internal/base/secret"
)

// issuer holds the endpoints of an OpenID provider.
type issuer struct{ name, authorize, token, revoke, keys string }

// discover reads the issuer's endpoints. They must all be its own, since they are sent codes and tokens.
func (f *flow) discover(ctx context.Context) (issuer, error) {
	document, err := f.call(ctx, f.signInURL+"/.well-known/openid-configuration", "", "")
	if err != nil {
		return issuer{}, fmt.Errorf("%s does not answer: %w", f.signInURL, err)
	}
	get := func(name string) string { return document.Get(name).Str }
	server := issuer{get("issuer"), get("authorization_endpoint"), get("token_endpoint"), get("revocation_endpoint"), get("jwks_uri")}
	for _, address := range []string{server.name + "/", server.authorize, server.token, server.revoke, server.keys} {
		if !strings.HasPrefix(address, f.signInURL+"/") {
			return issuer{}, fmt.Errorf("%s names the endpoint %.100q, which is not its own", f.signInURL, address)
		}
	}
	return server, nil
}

type identity struct {
	jwt.RegisteredClaims
	Email string `json:"email"`
	Nonce string `json:"nonce"`
}

// verify checks an ID token's signature, issuer, audience, expiry and nonce.
func (f *flow) verify(ctx context.Context, server issuer, token, clientID, nonce string) (id identity, err error) {
	published, err := f.call(ctx, server.keys, "", "")
	if err != nil {
		return id, err
	}
	var keys jwt.VerificationKeySet
	for _, key := range published.Get("keys").Array() {
		modulus, badModulus := base64.RawURLEncoding.DecodeString(key.Get("n").Str)
		exponent, badExponent := base64.RawURLEncoding.DecodeString(key.Get("e").Str)
		if key.Get("kty").Str == "RSA" && badModulus == nil && badExponent == nil {
			keys.Keys = append(keys.Keys, &rsa.PublicKey{N: new(big.Int).SetBytes(modulus), E: int(new(big.Int).SetBytes(exponent).Int64())})
		}
	}
	_, err = jwt.ParseWithClaims(token, &id, func(*jwt.Token) (any, error) { return keys, nil }, jwt.WithValidMethods([]string{"RS256"}),
		jwt.WithIssuer(server.name), jwt.WithAudience(clientID), jwt.WithExpirationRequired(), jwt.WithLeeway(time.Minute))
	if err == nil && (id.Subject == "" || !secret.Equal(id.Nonce, nonce)) {
		err = errors.New("it belongs to another sign-in")
	}
	return id, err
}
