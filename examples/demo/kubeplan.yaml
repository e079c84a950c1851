repositories:
  platform: {url: .}

apps:
  shop:
    path: shop
    namespace: shop
    create_namespace: true
