title: Telegram
urls: [https://api.telegram.org]
kind: path
path_prefix: /bot
prefix: "123456:"
env: [TELEGRAM_BOT_TOKEN]
session: read the bot's updates, chats and members
scope: "{chat_id}"
similar: sending and editing messages in the chat {scope}
# Telegram takes every method by GET as well as POST.
unnamed_reads_ask: true

actions:
  read:
    class: routine
    match:
      /{bot}/(getMe|getUpdates|getChat|getChatMember|getChatAdministrators|getChatMemberCount|getMyCommands|getWebhookInfo): Read from Telegram

  post:
    class: bounded
    match:
      /{bot}/(sendMessage|sendPhoto|sendDocument|sendChatAction|editMessageText): Post in the chat {scope}
