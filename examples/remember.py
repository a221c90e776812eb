"""Say a fact in one conversation, and ask for it in another, with the stock openai SDK.

With a gateway that was started with --memory, and a personal key:

    OPENAI_API_KEY=lg-... python examples/remember.py gpt-5-mini
"""

import argparse
import os

from openai import OpenAI


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a model that the gateway offers")
    parser.add_argument("--base-url", default=os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:4000/v1"))
    arguments = parser.parse_args()
    if not os.environ.get("OPENAI_API_KEY"):
        parser.error("set OPENAI_API_KEY to your personal key of the gateway")

    client = OpenAI(base_url=arguments.base_url)
    for words in ("Remember that project Lark uses staging port 8764", "Which staging port does Lark use?"):
        # Each request holds one message, so the second can know of the first only through the gateway.
        response = client.chat.completions.with_raw_response.create(
            model=arguments.model, messages=[{"role": "user", "content": words}]
        )
        print(f"you:    {words}")
        print(f"model:  {response.parse().choices[0].message.content}")
        print(f"memory: {response.headers.get('x-loregate-memory')}\n")


if __name__ == "__main__":
    main()
