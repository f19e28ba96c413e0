title: Hugging Face
urls: [https://huggingface.co, https://router.huggingface.co]
prefix: hf_
env: [HF_TOKEN, HUGGING_FACE_HUB_TOKEN]
import:
  stems: [HF]
session: download and read repositories, and call models

actions:
  call_models:
    class: routine
    match:
      POST /(v1|{provider}/v1)/(chat/completions|completions|embeddings|responses): Call a model
      POST /hf-inference/models/{model...}: Call the model {model}
      POST /api/(models|datasets|spaces)/{owner}/{name}/paths-info/{revision}: Read {owner}/{name}

  change_repositories:
    class: high_impact
    match:
      POST /api/(models|datasets|spaces)/{owner}/{name}/commit/{revision}: Commit to {revision} of {owner}/{name}
