// Package sdk implements package cloud with the AWS SDK. Only the program and
// the suite's tests import it.
//
// Clients are held as method values. One that reached an interface, even
// through a field, would make the linker keep every operation of its service.
package sdk

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	tagging "github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi"
	"github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi/schemas"
	taggingtypes "github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	"github.com/aws/smithy-go/transport/http/protocol/awsjson"
	"golang.org/x/time/rate"

	"github.com/signalbox-dev/signalbox/internal/runtime/version"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
)

const (
	requestTimeout = 30 * time.Second
	attempts       = 5
)

// Connect is a cloud.Connect that follows the SDK's usual settings.
func Connect(ctx context.Context, vpc string) (cloud.Clients, error) {
	settings, err := config.LoadDefaultConfig(ctx,
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(requestTimeout)),
		config.WithAppID("signalbox-"+version.String()))
	if err != nil {
		return cloud.Clients{}, fmt.Errorf("reading the AWS settings: %w", err)
	}
	if settings.Region == "" {
		return cloud.Clients{}, errors.New("no AWS region is configured; set AWS_REGION")
	}
	if settings.RetryMaxAttempts == 0 {
		settings.RetryMaxAttempts = attempts
	}
	settings.APIOptions = append(settings.APIOptions, paced())
	return New(settings, vpc), nil
}

// New returns clients with the given settings, which do not pace their calls.
func New(settings aws.Config, vpc string) cloud.Clients {
	settings.APIOptions = append([]func(*middleware.Stack) error{plainErrors}, settings.APIOptions...)
	return cloud.Clients{
		ELB:          elb.NewFromConfig(settings),
		Network:      newNetwork(settings, vpc),
		Certificates: newCertificates(settings),
		Firewall:     newFirewall(settings),
		Shield:       newProtections(settings),
		Index:        index(tagging.NewFromConfig(settings, useJSONProtocol).GetResources),
	}
}

// useJSONProtocol uses the Tagging API's older protocol, which moto knows as well as AWS.
func useJSONProtocol(options *tagging.Options) {
	options.Protocol = awsjson.New11(schemas.ResourceGroupsTaggingAPI_20170126)
}

// plainErrors drops the request ID, which would make each retry a new Event.
func plainErrors(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("PlainErrors",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			out, metadata, err := next.HandleInitialize(ctx, in)
			if answer, ok := errors.AsType[smithy.APIError](err); ok {
				err = answer
			}
			return out, metadata, err
		}), middleware.Before)
}

// paced keeps every attempt within the account's request rates, which others share.
func paced() func(*middleware.Stack) error {
	reads := rate.NewLimiter(10, 40)
	targets := rate.NewLimiter(4, 20)
	changes := rate.NewLimiter(3, 20)
	wait := middleware.FinalizeMiddlewareFunc("Pace",
		func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
			limiter := changes
			switch name := middleware.GetOperationName(ctx); {
			case strings.HasPrefix(name, "Describe"), strings.HasPrefix(name, "List"), strings.HasPrefix(name, "Get"):
				limiter = reads
			case strings.HasSuffix(name, "Targets"):
				limiter = targets
			}
			if err := limiter.Wait(ctx); err != nil {
				return middleware.FinalizeOutput{}, middleware.Metadata{}, err
			}
			return next.HandleFinalize(ctx, in)
		})
	return func(stack *middleware.Stack) error { return stack.Finalize.Add(wait, middleware.After) }
}

// operation is a method value of a client whose options are O.
type operation[In, Out, O any] = func(context.Context, *In, ...func(*O)) (*Out, error)

// eachPage calls an operation until visit returns no token, which goes into the input's field.
func eachPage[In, Out, O any](ctx context.Context, call operation[In, Out, O], in *In, token **string, visit func(*Out) *string) error {
	for {
		out, err := call(ctx, in)
		if err != nil {
			return err
		}
		*token = visit(out)
		if aws.ToString(*token) == "" {
			return nil
		}
	}
}

type index operation[tagging.GetResourcesInput, tagging.GetResourcesOutput, tagging.Options]

func (x index) Tagged(ctx context.Context, tags cloud.Tags) (map[string]cloud.Tags, error) {
	in := &tagging.GetResourcesInput{
		ResourcesPerPage:    aws.Int32(100),
		ResourceTypeFilters: []string{"elasticloadbalancing:loadbalancer", "elasticloadbalancing:targetgroup"},
	}
	for key, value := range tags {
		in.TagFilters = append(in.TagFilters, taggingtypes.TagFilter{Key: &key, Values: []string{value}})
	}
	found := map[string]cloud.Tags{}
	err := eachPage(ctx, x, in, &in.PaginationToken, func(out *tagging.GetResourcesOutput) *string {
		for _, resource := range out.ResourceTagMappingList {
			own := cloud.Tags{}
			for _, tag := range resource.Tags {
				own[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
			}
			found[aws.ToString(resource.ResourceARN)] = own
		}
		return out.PaginationToken
	})
	return found, err
}
