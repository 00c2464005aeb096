# GA4's view_item_list, in a BigQuery export saved as JSON Lines:
#   fairmon replay examples/ga4.jsonl --config examples/ga4.yaml
input:
  first_position: 0 # what your tags send as the first item's `index`
  paths:
    where:
      event_name: view_item_list
    time: event_timestamp
    user: user_id | user_pseudo_id
    item: items[].item_id | items[].item_name # GA4 needs only one of the two
    position: items[].item_list_index
    labels:
      brand: items[].item_brand
      seller: items[].item_params[key=seller_size].value.string_value
    user_labels:
      plan: user_properties[key=plan].value.string_value
    context:
      list: event_params[key=item_list_name].value.string_value | items[0].item_list_name
      device: device.category
slices: [list, device]
