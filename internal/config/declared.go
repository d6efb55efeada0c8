package config

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// ChannelFinder finds the platforms that plugins describe in their manifests.
type ChannelFinder interface {
	// FindChannels looks among the plugins in the state folder and in loadPaths.
	FindChannels(paths Paths, loadPaths []string) Platforms
}

// DeclaredKey is a setting that a plugin's manifest adds to its channel.
type DeclaredKey struct {
	Name, Doc string
	Type      reflect.Type
	Enum      []string
}

// declaredSettings are the keys that every declared platform has.
type declaredSettings struct {
	ChannelSettings
	Groups map[string]Room `json:"groups" doc:"The groups in which it answers, by id, or * for all."`
}

// The fields of a declared platform's account, in the order in which accountType declares them.
const (
	declaredCommon = iota
	declaredCredentials
	declaredOptions
)

// IsCommonChannelKey reports whether every declared platform has a key already.
func IsCommonChannelKey(name string) bool {
	_, taken := schema{}.lookup(reflect.TypeFor[declaredSettings](), name)
	return taken || strings.EqualFold(name, "accounts") || strings.EqualFold(name, "defaultAccount")
}

// accountType returns the struct for the keys of one account.
func (p Platform) accountType() reflect.Type {
	if p.Settings != nil {
		return reflect.TypeOf(p.Settings)
	}
	newField := func(i int, key, doc string, typ reflect.Type, tags string) reflect.StructField {
		return reflect.StructField{Name: "Key" + strconv.Itoa(i), Type: typ, Tag: reflect.StructTag(`json:"` + key + `" doc:` + strconv.Quote(doc) + tags)}
	}
	var credentials, options []reflect.StructField
	for i, c := range p.Credentials {
		credentials = append(credentials, newField(i, c.Key, "Its "+c.Name+"; "+c.Variable+" if unset.", reflect.TypeFor[string](), ` secret:"true"`))
	}
	for i, k := range p.Keys {
		options = append(options, newField(i, k.Name, k.Doc, k.Type, " enum:"+strconv.Quote(strings.Join(k.Enum, ","))))
	}
	return reflect.StructOf([]reflect.StructField{
		declaredCommon:      {Name: "Common", Type: reflect.TypeFor[declaredSettings](), Tag: `inline:"true"`},
		declaredCredentials: {Name: "Credentials", Type: reflect.StructOf(credentials), Tag: `inline:"true"`},
		declaredOptions:     {Name: "Options", Type: reflect.StructOf(options), Tag: `inline:"true"`},
	})
}

// account converts a value of accountType to the form that all platforms share.
func (p Platform) account(v reflect.Value) ChannelAccount {
	if p.Settings != nil {
		return v.Interface().(AccountSettings).Account()
	}
	common := v.Field(declaredCommon).Interface().(declaredSettings)
	a := ChannelAccount{
		ChannelSettings: common.ChannelSettings, Credentials: map[string]string{}, Options: v.Field(declaredOptions).Interface(),
		Places: PlacesOf(common.Groups, func(r Room) Place { return Place{Room: r} }),
	}
	for i, c := range p.Credentials {
		a.Credentials[c.Key] = v.Field(declaredCredentials).Field(i).String()
	}
	return a
}

// addDeclaredPlatforms makes the plugins' channels known. It runs before the config is decoded, since it changes the schema.
func (l *loader) addDeclaredPlatforms() {
	if l.cfg.PluginChannels == nil {
		return
	}
	var load PluginLoad
	if n := l.root.find("plugins", "load"); n != nil {
		quiet := &loader{cfg: l.cfg, root: l.root, schema: l.schema} // the full decoding reports any problem
		decoder{quiet}.decode(n, reflect.ValueOf(&load).Elem(), field{})
	}
	// The registry may be that of an earlier load, whose plugins may have changed since.
	all := slices.DeleteFunc(slices.Clone(l.cfg.Platforms), func(p Platform) bool { return p.Settings == nil })
	builtIn := len(all)
	for _, p := range l.cfg.PluginChannels.FindChannels(l.cfg.Paths, load.Paths) {
		if !slices.ContainsFunc(all, func(other Platform) bool { return other.HasPrefix(p.ID) }) {
			all = append(all, p)
		}
	}
	if len(all) > builtIn || len(l.cfg.Platforms) > builtIn {
		l.usePlatforms(all)
	}
}

func (l *loader) usePlatforms(all Platforms) {
	l.cfg.Platforms, l.schema = all, newSchema(all)
	l.cfg.Channels.sections = reflect.New(all.sectionsType()).Interface()
}
