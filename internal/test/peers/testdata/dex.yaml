# Dex's settings for make test-sign-in. The tests serve it under its issuer's name.
issuer: https://login.test
web: {http: "0.0.0.0:5556"}
storage: {type: memory}
oauth2: {skipApprovalScreen: true}
# Tokens expire soon, so that the tests see refreshes.
expiry: {idTokens: 6s}
sessions: {cookieName: dex_session}
staticClients:
  - id: shop
    name: Shop
    secret: a-secret-for-tests
    redirectURIs: [https://shop.test/callback, https://shop.test/oauth2/callback]
    postLogoutRedirectURIs: [https://shop.test/goodbye]
enablePasswordDB: true
staticPasswords:
  - email: ann@shop.test
    username: ann
    userID: ann
    # The password is "password".
    hash: "$2b$10$Signalbox.tests.salt.ucrRgj.8fcoeXAme7Bc5oozbFxxnoBG."
