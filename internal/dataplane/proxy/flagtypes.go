package proxy

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/signalbox-dev/signalbox/internal/cidr"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Size is a number of bytes. As a flag it is a Kubernetes quantity, such as 512Mi.
type Size int64

// Type implements pflag.Value.
func (*Size) Type() string { return "bytes" }

func (s Size) String() string { return resource.NewQuantity(int64(s), resource.BinarySI).String() }

// Set implements pflag.Value.
func (s *Size) Set(text string) error {
	quantity, err := resource.ParseQuantity(text)
	// In a quantity, m stands for a thousandth.
	if err != nil || strings.HasSuffix(text, "m") {
		return errors.New("write a number of bytes, or a quantity such as 512Mi")
	}
	*s = Size(quantity.Value())
	return nil
}

// negatedFlag is on by default, and stored as its opposite so that the zero Options are safe.
type negatedFlag bool

func (*negatedFlag) Type() string     { return "bool" }
func (n *negatedFlag) String() string { return strconv.FormatBool(!bool(*n)) }

func (n *negatedFlag) Set(text string) error {
	on, err := strconv.ParseBool(text)
	*n = negatedFlag(!on)
	return err
}

type prefixFlag []netip.Prefix

func (*prefixFlag) Type() string { return "cidrs" }

func (p *prefixFlag) String() string {
	texts := make([]string, len(*p))
	for i, prefix := range *p {
		texts[i] = prefix.String()
	}
	return strings.Join(texts, ",")
}

func (p *prefixFlag) Set(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		prefix, err := cidr.Parse(text)
		if err != nil {
			return fmt.Errorf("%q is neither an IP address nor a CIDR", text)
		}
		*p = append(*p, prefix)
	}
	return nil
}

type dialectFlag routing.Dialect

var dialectNames = []string{routing.Standard: "standard", routing.Nginx: "nginx", routing.Kong: "kong"}

func (*dialectFlag) Type() string     { return "string" }
func (d *dialectFlag) String() string { return dialectNames[*d] }

func (d *dialectFlag) Set(name string) error {
	index := slices.Index(dialectNames, name)
	if index < 0 {
		return fmt.Errorf("choose one of %s", strings.Join(dialectNames, ", "))
	}
	*d = dialectFlag(index)
	return nil
}
