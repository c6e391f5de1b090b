package webhook

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// ConvertPath is where the API server asks for an object in another version.
const ConvertPath = "/convert"

// RegisterConversion is the Register of a Convert row. One handler serves every kind
// of the scheme that has the methods Hub, ConvertTo and ConvertFrom.
func RegisterConversion(rt *suite.Runtime, _ suite.Row) error {
	if !slices.ContainsFunc(rt.Webhooks, func(hook suite.Webhook) bool { return hook.Converts }) {
		rt.Webhooks = append(rt.Webhooks, suite.Webhook{Path: ConvertPath, Converts: true, Handler: conversion.NewWebhookHandler(rt.Scheme, conversion.NewRegistry())})
	}
	return nil
}
