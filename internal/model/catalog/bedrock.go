package catalog

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/model/credential"
)

// The two providers of Amazon Bedrock. The catalogue has their addresses in defaultRegion.
const (
	amazonBedrock = "amazon-bedrock"
	bedrockMantle = "amazon-bedrock-mantle"
	defaultRegion = "us-east-1"
)

func (s *service) isBedrock() bool {
	return s != nil && (s.id == amazonBedrock || s.id == bedrockMantle)
}

// signsForAWS reports whether AWS credentials may stand in for the provider's key.
func (p *provider) signsForAWS() bool {
	return p.Auth == "aws-sdk" || p.Auth == "" && p.service.isBedrock()
}

// region returns the provider's AWS region. An API key has nothing to do with the AWS profile, and may work in one
// region only, so it does not take the profile's.
func (p *provider) region(env config.Env) string {
	region := cmp.Or(p.Region, env["AWS_REGION"], env["AWS_DEFAULT_REGION"])
	if region == "" && len(keyring{env: env}.keys(p)) == 0 {
		region = credential.ProfileRegion(env)
	}
	return strings.ToLower(strings.TrimSpace(cmp.Or(region, defaultRegion)))
}

// IsRegion reports whether a name has the form of an AWS region, and so can be part of a host's name.
func IsRegion(name string) bool {
	return strings.Count(name, "-") >= 2 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// bedrockHost returns the provider and the region that a host of Bedrock belongs to. That includes FIPS and VPC endpoints.
func bedrockHost(host string) (id, region string) {
	labels := strings.Split(host, ".")
	i := slices.IndexFunc(labels, func(label string) bool { return strings.HasPrefix(label, "bedrock-") })
	switch {
	case i < 0 || !strings.HasSuffix(host, ".amazonaws.com") && !strings.HasSuffix(host, ".api.aws"):
		return "", ""
	case strings.HasPrefix(labels[i], "bedrock-mantle"):
		return bedrockMantle, labels[i+1]
	}
	return amazonBedrock, labels[i+1]
}

// awsKey returns the key that signs a provider's requests, if there are AWS credentials.
func (r keyring) awsKey(p *provider) (key, bool) {
	if r.aws == nil || !p.signsForAWS() {
		return key{}, false
	}
	k := key{shared: true}
	k.Source, k.Status = r.aws.Status()
	k.Key = r.aws.Key(func(host string) (name, region string) {
		id, region := bedrockHost(strings.ToLower(host))
		if name = "bedrock"; id == bedrockMantle || id == "" && p.service != nil && p.service.id == bedrockMantle {
			name = "bedrock-mantle"
		}
		return name, cmp.Or(region, p.region(r.env))
	})
	return k, k.Source != ""
}

// regionalAddress returns the address of a Bedrock provider in the region of the model's ARN, or else the user's.
func (c *Catalog) regionalAddress(p *provider, id string) (string, error) {
	region := p.region(c.cfg.Env)
	if arn := strings.Split(id, ":"); len(arn) > 5 && arn[0] == "arn" && arn[3] != "" {
		region = arn[3]
	}
	if !IsRegion(region) {
		return "", errorf("%.40q is not an AWS region; set models.providers.%s.region to one such as eu-central-1", region, p.id)
	}
	return strings.Replace(p.service.BaseURL, defaultRegion, region, 1), nil
}

// mantleRoute returns the API and the path at which Mantle serves a model.
func mantleRoute(id string) (api, path string) {
	switch {
	case strings.HasPrefix(id, "anthropic."):
		return apiAnthropic, "/anthropic"
	case strings.HasPrefix(id, "openai.gpt-") && !strings.HasPrefix(id, "openai.gpt-oss"):
		return apiResponses, "/openai/v1"
	}
	return apiCompletions, "/v1"
}

// splitBedrockID takes apart an id such as us.anthropic.claude-opus-4-6-v1:0, or an ARN that ends in one. It returns the
// area of the inference profile, and the rest.
func splitBedrockID(id string) (area, base string) {
	base = strings.ToLower(id[strings.LastIndex(id, "/")+1:])
	first, rest, _ := strings.Cut(base, ".")
	if slices.Contains([]string{"global", "us", "us-gov", "eu", "ap", "apac", "au", "ca", "in", "jp"}, first) {
		return first, rest
	}
	return "", base
}

// bedrockSpec describes a model on Bedrock. Anthropic's and OpenAI's have their makers' windows and prices, and cost
// more where they are kept to one area.
func (all services) bedrockSpec(s *service, id, api string) spec {
	area, base := splitBedrockID(id)
	vendor, name, _ := strings.Cut(base, ".")
	if strings.HasPrefix(base, "claude-") {
		vendor, name = "anthropic", base
	}
	if at := strings.LastIndex(name, "-v"); at > 0 && strings.Trim(name[at+2:], "0123456789:") == "" {
		name = name[:at]
	}
	var made spec
	if vendor == "anthropic" || vendor == "openai" && !strings.HasPrefix(name, "gpt-oss") {
		made = all.byName(vendor).ownSpec(spec{}, name)
	}
	switch {
	case vendor == "anthropic":
		made.Compat = overlay(claudeThinking(name), made.Compat)
		made.Compat.AdaptiveThinking = cmp.Or(made.Compat.AdaptiveThinking, new(false))
		if !strings.HasPrefix(name, "claude-3") || strings.HasPrefix(name, "claude-3-7") {
			// The models that came before those in the catalogue have only the short cache.
			made.Compat.CacheControlFormat, made.Compat.SupportsLongCacheRetention = "anthropic", new(made.ID != "")
		}
	case api == apiBedrock:
		made.Compat = llm.Compat{}
	default:
		made.Compat.SupportsLongCacheRetention = nil
	}
	switch {
	case area == "us-gov":
		made.Cost = scaleCost(made.Cost, 1.2)
	case area != "global" && (area != "" || s.id == bedrockMantle || strings.HasPrefix(id, "arn:")):
		made.Cost = scaleCost(made.Cost, 1.1)
	}
	m := s.ownSpec(s.ownSpec(made, base), id)
	if m.ID == "" && hasRates(m.Cost) {
		m.ID = base // A pattern with a price stands for one model, in every area.
	}
	return withThinking(m)
}

func scaleCost(cost config.ModelCost, factor float64) config.ModelCost {
	scaled := func(rate *float64) *float64 {
		if rate == nil {
			return nil
		}
		const places = 1e6 // Without rounding, 3 times 1.1 would be shown with sixteen digits.
		return new(math.Round(*rate*factor*places) / places)
	}
	return mergeCost(cost, config.ModelCost{Input: scaled(cost.Input), Output: scaled(cost.Output), CacheRead: scaled(cost.CacheRead), CacheWrite: scaled(cost.CacheWrite)})
}
