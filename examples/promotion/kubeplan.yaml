repositories:
  platform:
    url: .

apps:
  shop:
    path: chart
    namespace: shop
    create_namespace: true
    environments:
      test: {context: test}
      prod: {context: prod}

envconfig:
  path: "environments/{application}/{environment}.yml"
  required: true
