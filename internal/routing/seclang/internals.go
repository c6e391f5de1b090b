package seclang

import (
	"reflect"
	"unsafe"

	"github.com/corazawaf/coraza/v3"
	"github.com/corazawaf/coraza/v3/types"
)

// Coraza's API can neither share compiled rules nor bound what a transaction remembers. These functions reach
// past it, none of them for an ordinary request. The package's tests fail if an upgrade moves what they reach for.

// rulesOf returns pointers to an engine's compiled rules.
func rulesOf(engine coraza.WAF) (rules []types.RuleMetadata) {
	tx := engine.NewTransaction()
	defer tx.Close()
	group := reflect.ValueOf(tx).Elem().FieldByName("WAF").Elem().FieldByName("Rules").Addr()
	list := group.MethodByName("GetRules").Call(nil)[0]
	for i := range list.Len() {
		rule, _ := reflect.TypeAssert[types.RuleMetadata](list.Index(i).Addr())
		rules = append(rules, rule)
	}
	return rules
}

// withRules adds the results of rulesOf. The new engine refers to their expressions and actions, and copies none.
func withRules(config coraza.WAFConfig, rules []types.RuleMetadata) coraza.WAFConfig {
	arguments := make([]reflect.Value, len(rules))
	for i, rule := range rules {
		arguments[i] = reflect.ValueOf(rule)
	}
	config, _ = reflect.TypeAssert[coraza.WAFConfig](reflect.ValueOf(config).MethodByName("WithRules").Call(arguments)[0])
	return config
}

// forgetTransformations empties a transaction's cache, which otherwise grows with its fields times the rules.
func forgetTransformations(tx types.Transaction) {
	cache := reflect.ValueOf(tx).Elem().FieldByName("transformationCache")
	reflect.NewAt(cache.Type(), unsafe.Pointer(cache.UnsafeAddr())).Elem().Clear()
}
