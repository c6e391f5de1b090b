package access

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/limit"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

type robotMatch bool

var _ = steps.DefineGuard(func(spec *filterspec.BotDetection, site *steps.Site) (pipeline.Guard, error) {
	cache := steps.ShareCache[limit.Key, robotMatch](site)
	return pipeline.GuardFunc(func(x *exchange.Exchange) *message.Response {
		agents := x.Header.Values("User-Agent")
		if len(agents) > 1 {
			return answer.Message(x, http.StatusBadRequest, "Only one User-Agent header allowed")
		}
		matches := func(expression *regexp.Regexp) bool { return expression.MatchString(agents[0]) }
		if len(agents) == 0 || slices.ContainsFunc(spec.Allow, matches) {
			return nil
		}
		key := limit.KeyOf(agents[0])
		robot, known := cache.MustGet(x).Get(key)
		if !known {
			robot = robotMatch(isRobot(agents[0]))
			cache.MustGet(x).Add(x.Namespace(), key, robot)
		}
		if bool(robot) || slices.ContainsFunc(spec.Deny, matches) {
			return answer.Message(x, http.StatusForbidden, "Forbidden")
		}
		return nil
	}), nil
})

// maxAgent bounds what is searched for a robot's name. Real user agents are a few hundred bytes.
const maxAgent = 2 << 10

func isRobot(agent string) bool {
	agent = agent[:min(len(agent), maxAgent)]
	for name := range strings.SplitSeq(robotNames, ",") {
		if strings.Contains(agent, strings.TrimSpace(name)) {
			return true
		}
	}
	return robotForms().MatchString(agent)
}

// robotNames are the products that Kong takes for robots wherever a user agent names them. HTTP libraries are among them.
const robotNames = `50.nu, Aboundex, AdsBot-Google, aihttp, altavista, Apache-HttpClient, AppEngine-Google, archiver, Ask Jeeves, axios,
bingbot, BingPreview, blitzbot, BlogBridge, Bloglovin, BoardReader Blog Indexer, BoardReader Favicon Fetcher, boitho.com-dc, BotName/$BotVersion,
BotSeer, BUbiNG, Catchpoint, Charlotte, charlotte, Checklinks, Cityreview Robot, clumboot, Daumoa, favicon, Feed Seeker Bot, Feedbin, Finderbots,
findlinks, Flamingo_SearchEngine, FollowSite Bot, furlbot, Genieo, gigabot, Go-http-client, GomezAgent, gonzo1, Google SketchUp,
Google-HTTP-Java-Client, Googlebot, grub-client, heritrix, HiddenMarket, holmes, HooWWWer, htdig, http%20client, HttpMonitor, Icarus6j, ichiro,
IconSurf, IlTrovatore, InfuzApp, InternetArchive, JNLP, Job Roboter, KaloogaBot, Kraken, Kurzor, larbin, LEIA, LesnikBot, Linguee Bot, LinkAider,
LinkedInBot, Lite Bot, Llaut, lycos, Mail.RU_Bot, masidani_bot, masscan, Mediapartners-Google, MJ12bot, mogimogi, mozDex, msnbot, msrbot,
Mtps Feed Aggregation System, netresearch, Netvibes, NewsGator, Nutch, Nymesis, ObjectsSearch, OgScrper, okhttp, OOZBOT, Orbiter, PagePeeker,
PagesInventory, PaxleFramework, Peeplo Screenshot Bot, PlantyNet_WebRobot, Pompos, Python-urllib, Qwantify, Read%20Later, Reaper, RedCarpet,
reqwest, Retreiver, Riddler, Rival IQ, scalaj-http, scooter, Scrapy, Scrubby, searchsight, seekbot, semanticdiscovery, SemrushBot, SEOstats,
SimplePie, SimpleRSS, Simpy, SiteCat Webbot, SiteCon, Slack-ImgProxy, Slackbot-LinkExpanding, Slurp, snappy, Squrl Java, Stringer, TheUsefulbot,
Thumbshots.ru, ThumbShotsBot, Tiny Tiny RSS, TLSProber, Twitterbot, unirest-java, unirest-net, unirest-nodejs, unirest-php, unirest-python,
unirest-ruby, URL2PNG, Vagabondo, VoilaBot, Votay bot, Web-sniffer, WebThumb, WeSEE:, WhatsApp, WhatWeb, WinHTTP, WIRE, WordPress, Wotbox,
www.almaden.ibm.com, yacy, YahooSeeker, YodaoBot, YottaaMonitor, Yowedo, ZeBot_www.ze.bz, ZooShot, ZyBorg`

// robotForms are the names that count only in some place or form.
var robotForms = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		// Those that say what they are. A bare "bot" would take in phones such as the Cubot.
		`(?i:spider|crawl)`, `[Ss]crape`, `(?:[Aa]rchiver|[Ii]ndexer|[Bb]ot)[/ ]\d`, `/\w+[Bb]ot-\d`, `jbot\b`,
		// Those with a version.
		`(?:Pingdom\.com_bot_version_|facebookexternalhit/)\d+\.\d`, ` PTST/\d+\.?\d+$`, `/(?:Axtaris|fetchurl|Isara|ShopSalad|Tailsweep)[ -]\d`,
		`\b(?:008|Altresium|Argus|BaiduMobaider|BoardReader|DataparkSearch|DNSGroup|EDI|envolk|Goodzer|Grub|Infohelfer|INGRID|LOOQ)/\d`,
		`\b(?:PathDefender|Peew|PostPost|sproose|Steeler|VSE|WebCrunch|WebZIP|wminer|Y!J-BR[A-Z])/\d`,
		`\b(?:aws-cli|aws-sdk-(?:cpp|dotnet-core|dotnet-\d\d?|go|java|nodejs|ruby2?)|Boto3?|JetS3t|s3fs)/\d+\.\d`,
		// Families of names.
		`^(?:NING|vortex|voyager|Zao)`, `\bYeti`, `Yandex\w`, `Google.*/\+/web/snippet`, `archive.*\.org_bot`, `Microsoft .{0,30} Bot`,
		`Accoona-\w+-Agent`, `(?:IP2|Xerka )[A-Za-z]+Bot`, `WASALive.Bot`, `Xenu.?s? pipeline.Link Sleuth`,
	}, "|"))
})
