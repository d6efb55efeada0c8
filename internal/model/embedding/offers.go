package embedding

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"chela/internal/base/bert"
)

// Offer is a model that can be downloaded.
type Offer struct {
	Key       string // what a user calls it
	Languages string
	// Repository and Revision say where it is on the hub.
	Repository, Revision string
	Files                []File
}

// File is one file of a model.
type File struct {
	Name   string
	Size   int64
	SHA256 string
}

// Offers lists the models that can be downloaded. The first is the default. Both are under the Apache 2.0 licence.
func Offers() []Offer {
	pooling := File{bert.PoolingFile, 190, "4be450dde3b0273bb9787637cfbd28fe04a7ba6ab9d36ac48e92b11e350ffc23"}
	return []Offer{{
		Key: "english", Languages: "English",
		Repository: "sentence-transformers/all-MiniLM-L6-v2", Revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
		Files: []File{
			{bert.ConfigFile, 612, "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"},
			{bert.TokenizerFile, 466247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"},
			{bert.WeightsFile, 90868376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"},
			{bert.LengthFile, 53, "fc1993fde0a95c24ec6c022539d41cf6e2f7c9721e5415d6fb6897472a9cd4b7"},
			pooling,
			{bert.ModulesFile, 349, "84e40c8e006c9b1d6c122e02cba9b02458120b5fb0c87b746c41e0207cf642cf"},
		},
	}, {
		Key: "multilingual", Languages: "about 50 languages, including Chinese",
		Repository: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", Revision: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
		Files: []File{
			{bert.ConfigFile, 645, "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e"},
			{bert.TokenizerFile, 9081518, "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"},
			{bert.WeightsFile, 470641600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"},
			{bert.LengthFile, 53, "70f4448f31320443fe3557cacea5abf2dcc4915dda8c80646bec9f3bb0aa5a1f"},
			pooling,
			{bert.ModulesFile, 229, "8f4b264b80206c830bebbdcae377e137925650a433b689343a63bdc9b3145460"},
		},
	}}
}

// FindOffer returns the offer with a key, a name or a repository.
func FindOffer(name string) (Offer, error) {
	var keys []string
	for _, o := range Offers() {
		if strings.EqualFold(name, o.Key) || strings.EqualFold(name, o.Name()) || strings.EqualFold(name, o.Repository) {
			return o, nil
		}
		keys = append(keys, o.Key)
	}
	return Offer{}, fmt.Errorf("there is no embedding model %q to download; choose %s", name, strings.Join(keys, " or "))
}

// Offer returns the offer that has the model's files, if there is one.
func (m Model) Offer() (Offer, bool) {
	for _, o := range Offers() {
		if o.ID() == m.ID {
			return o, true
		}
	}
	return Offer{}, false
}

// Name is the model's own name.
func (o Offer) Name() string { return path.Base(o.Repository) }

// Bytes is the size of the download.
func (o Offer) Bytes() (total int64) {
	for _, f := range o.Files {
		total += f.Size
	}
	return total
}

// ID is the id that the model has once it is installed.
func (o Offer) ID() string { return idOf(o.Files) }

func idOf(files []File) string {
	sum := sha256.New()
	for _, f := range files {
		fmt.Fprintln(sum, f.Name, f.SHA256)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}
